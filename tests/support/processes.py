"""Running other programs, and waiting for what they do."""

import contextlib
import os
import shlex
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

Argument = str | int | Path
Command = Sequence[Argument]
T = TypeVar("T")

# Only a hang should reach this, however loaded the machine is.
DEADLINE_SECONDS = 180


def words(command: Command) -> list[str]:
    return [str(word) for word in command]


def run(*command: Argument, check: bool = True, **options: Any) -> subprocess.CompletedProcess[str]:
    """Runs a command to its end and keeps its output. `options` are those of subprocess.run."""
    defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": DEADLINE_SECONDS}
    options = defaults | options
    result = subprocess.run(words(command), text=True, errors="replace", **options)
    if check and result.returncode != 0:
        raise AssertionError(
            f"{shlex.join(words(command))} ended with {result.returncode}:\n{result.stderr}"
        )
    return result


@contextlib.contextmanager
def running(*command: Argument, **options: Any) -> Iterator[subprocess.Popen[str]]:
    """Starts a command, and kills it on leaving. `options` are those of subprocess.Popen."""
    with subprocess.Popen(words(command), text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition: Callable[[], T | None], what: str, seconds: float = 60) -> T:
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting until {what}")
        time.sleep(0.01)
    return result


def require_own_pid_namespace() -> None:
    """Whole-system recordings must see only the processes that were started for them."""
    if "HOTLINE_DEV_SCRATCH" not in os.environ:
        raise SystemExit("start this through ./dev, for example ./dev test tests/e2e/FILE -k NAME")
