"""Running the programs as a user without privileges."""

import contextlib
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tests.support.paths import BUILD, HOTLINE, SYMBOL_WORKER
from tests.support.processes import Argument, run

STRANGER = 12345


@dataclass(frozen=True)
class Stranger:
    home: Path

    def run(self, *command: Argument) -> subprocess.CompletedProcess[str]:
        identity = {"user": STRANGER, "group": STRANGER, "extra_groups": []}
        cache = f"XDG_CACHE_HOME={self.home}/cache"
        return run("env", cache, *command, check=False, cwd=self.home, **identity)

    def hotline(self, *arguments: Argument) -> subprocess.CompletedProcess[str]:
        return self.run(self.home / HOTLINE.relative_to(BUILD), *arguments)


@contextlib.contextmanager
def stranger() -> Iterator[Stranger]:
    """A user with a folder and a copy of hotline, as the build may lie where only root can go."""
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        for program in (HOTLINE, SYMBOL_WORKER):
            copy = home / program.relative_to(BUILD)
            copy.parent.mkdir()
            shutil.copy(program, copy)
        run("chown", "-R", f"{STRANGER}:{STRANGER}", home)
        home.chmod(0o755)
        yield Stranger(home)
