"""Recording programs that already run, for an amount of their work instead of a stretch of time."""

import contextlib
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.support.cgroups import Cgroup, own_cgroup
from tests.support.paths import HOTLINE
from tests.support.processes import DEADLINE_SECONDS, Argument, running, wait_until

# As the length of a test program's work: it is killed long before.
ENDLESS = 600_000


@dataclass(frozen=True)
class Target:
    process: subprocess.Popen[str]
    cgroup: Cgroup

    @property
    def pid(self) -> int:
        return self.process.pid

    def wait_for_work(self, milliseconds: int) -> None:
        """Returns when it and its descendants have used that much more CPU time."""
        goal = self.cgroup.cpu_seconds() + milliseconds / 1000
        wait_until(lambda: self.cgroup.cpu_seconds() >= goal, "the target has done its work")


@contextlib.contextmanager
def started(*command: Argument, **options: Any) -> Iterator[Target]:
    """A program in a cgroup of its own, once it has printed "ready". Leaving kills them all."""
    with own_cgroup() as cgroup:
        with running(*cgroup.command(*command), stdout=subprocess.PIPE, **options) as process:
            assert process.stdout and process.stdout.readline() == "ready\n", f"{command} failed"
            yield Target(process, cgroup)


@dataclass(frozen=True)
class Recorder:
    process: subprocess.Popen[str]
    log: Path  # Its standard error.

    def is_sampling(self) -> bool:
        assert not self.process.poll(), self.log.read_text()
        return "recording" in self.log.read_text().lower()

    def result(self) -> subprocess.CompletedProcess[str]:
        status = self.process.wait(DEADLINE_SECONDS)
        return subprocess.CompletedProcess(self.process.args, status, "", self.log.read_text())

    def wait(self) -> None:
        """Until it ends, which it must do with success."""
        assert self.result().returncode == 0, self.log.read_text()

    def interrupt(self) -> None:
        self.process.send_signal(signal.SIGINT)
        self.wait()


@contextlib.contextmanager
def recorder(output: Path, *flags: Argument) -> Iterator[Recorder]:
    """`hotline record` in the background, once it samples. Leaving ends it as Ctrl-C does."""
    with tempfile.NamedTemporaryFile("w") as stream:
        with running(HOTLINE, "record", "-o", output, *flags, stderr=stream) as process:
            result = Recorder(process, Path(stream.name))
            wait_until(result.is_sampling, "the recording begins")
            yield result
            if process.returncode is None:
                result.interrupt()


def record_work(output: Path, target: Target, milliseconds: int, *flags: Argument) -> Path:
    """Attaches to the target for that much of its CPU time."""
    with recorder(output, "-p", target.pid, *flags):
        target.wait_for_work(milliseconds)
    return output
