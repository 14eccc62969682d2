"""Measuring Hotline beside a peer on a noisy machine."""

import contextlib
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from tests.support.cgroups import Cgroup, own_cgroup
from tests.support.processes import Argument, running

T = TypeVar("T")


@dataclass(frozen=True)
class Usage:
    """What a command and all its descendants used."""

    wall_seconds: float
    cpu_seconds: float
    peak_bytes: int  # Resident in all of them at once; 0 unless it was asked for.
    output: str


@dataclass(frozen=True)
class Figure:
    """A median, with the least and the greatest of the rounds."""

    median: float
    low: float
    high: float

    @staticmethod
    def of(values: Sequence[float]) -> "Figure":
        return Figure(statistics.median(values), min(values), max(values))

    def as_percent_more(self) -> "Figure":
        """Of a ratio: 1.05 becomes 5."""
        return Figure(*(100 * (value - 1) for value in (self.median, self.low, self.high)))

    def format(self, spec: str = ".3g", unit: str = "") -> str:
        return f"{self.median:{spec}}{unit} ({self.low:{spec}} to {self.high:{spec}})"


def ratio(ours: Sequence[float], peers: Sequence[float]) -> Figure:
    """The ratio of the medians. Its spread is that of the ratios within each round."""
    rounds = [our / peer for our, peer in zip(ours, peers, strict=True)]
    return Figure(statistics.median(ours) / statistics.median(peers), min(rounds), max(rounds))


def in_turn(rounds: int, *contenders: Callable[[], T]) -> list[list[T]]:
    """Each contender's results. They take turns, so that a slow spell hits them all."""
    return [list(column) for column in zip(*([run() for run in contenders] for _ in range(rounds)))]


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=os.environ["HOTLINE_DEV_SCRATCH"]) as folder:
        yield Path(folder)


def resident_bytes(group: Cgroup) -> int:
    pages = 0
    for pid in group.pids():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            pages += int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE")


def measure(
    *command: Argument, group: Cgroup | None = None, memory: bool = False, **options: Any
) -> Usage:
    """Runs a command, which must succeed. `options` are those of subprocess.Popen.

    A cgroup does the counting, so workers count too, and so does a daemon that is in `group`
    already. Memory is polled, which takes a little CPU outside the group.
    """
    with contextlib.ExitStack() as cleanup:
        group = group or cleanup.enter_context(own_cgroup())
        output, errors = (cleanup.enter_context(tempfile.TemporaryFile("w+")) for _ in range(2))
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": errors}
        peak_bytes = 0
        cpu_before, start = group.cpu_seconds(), time.monotonic()
        with running(*group.command(*command), **streams | options) as process:
            while memory and process.poll() is None:
                peak_bytes = max(peak_bytes, resident_bytes(group))
                time.sleep(0.002)
            status = process.wait()
        wall_seconds = time.monotonic() - start
        output.seek(0)
        errors.seek(0)
        if status != 0:
            raise RuntimeError(f"{command} ended with {status}:\n{errors.read()}")
        usage = Usage(wall_seconds, group.cpu_seconds() - cpu_before, peak_bytes, output.read())
    return usage
