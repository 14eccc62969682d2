"""Control groups of our own, to aim a recording at or to count CPU time with."""

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tests.support.processes import Argument, run, wait_until


@dataclass(frozen=True)
class Cgroup:
    folder: Path
    name: str  # As /proc/PID/cgroup spells it.

    def command(self, *command: Argument) -> list[Argument]:
        """A command line that joins the group and then becomes `command`."""
        return ["sh", "-c", 'echo 0 >"$0" && exec "$@"', self.folder / "cgroup.procs", *command]

    def pids(self) -> list[int]:
        return [int(pid) for pid in (self.folder / "cgroup.procs").read_text().split()]

    def cpu_seconds(self) -> float:
        """The CPU time of all members, present and past."""
        lines = (self.folder / "cpu.stat").read_text().splitlines()
        return int(dict(line.split() for line in lines)["usage_usec"]) / 1e6


@contextlib.contextmanager
def own_cgroup() -> Iterator[Cgroup]:
    """A new version 2 group below this process's. Leaving kills what is still in it."""
    mount = Path(run("findmnt", "-nf", "-t", "cgroup2", "-o", "TARGET").stdout.strip())
    parent = Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip()
    folder = Path(tempfile.mkdtemp(prefix="hotline-test-", dir=mount / parent))
    try:
        yield Cgroup(folder, f"/{folder.relative_to(mount)}")
    finally:
        (folder / "cgroup.kill").write_text("1")
        events = folder / "cgroup.events"
        wait_until(lambda: "populated 0" in events.read_text(), "the cgroup is empty")
        folder.rmdir()
