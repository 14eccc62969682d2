"""An emulated x86-64 machine that holds the built programs and runs shell scripts.

As a program (./dev guest KERNEL SCRIPT [FILE]...) it runs one script.
"""

import base64
import contextlib
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from tests.guest.kernels import METAPACKAGES, Kernel, fetch_kernel
from tests.support import paths
from tests.support.processes import run, running

ANSWER_SECONDS = 300


@dataclass(frozen=True)
class Guest:
    port: TextIO
    console: Path

    def read_answer(self) -> str:
        with contextlib.suppress(TimeoutError):
            if line := self.port.readline():
                return line.strip()
        raise AssertionError(f"the guest does not answer:\n{self.console.read_text()}")

    def run(self, script: str, check: bool = True) -> subprocess.CompletedProcess[str]:
        """Runs a script with `sh -e`, as root, in /work."""
        print(base64.b64encode(script.encode()).decode(), file=self.port, flush=True)
        status, *streams = self.read_answer().split(":")
        output, errors = (base64.b64decode(text).decode(errors="replace") for text in streams)
        if check and status != "0":
            raise AssertionError(f"{script}\nended with {status} in the guest:\n{errors}")
        return subprocess.CompletedProcess(script, int(status), output, errors)


def copy_with_libraries(source: Path, root: Path, destination: str) -> None:
    libraries = re.findall(r"(/\S+) \(0x", run("ldd", source, check=False).stdout)
    for origin, name in [(str(source), destination), *zip(libraries, libraries)]:
        copy = root / name.lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(origin, copy)


def make_initramfs(folder: Path, files: Iterable[Path]) -> Path:
    root = folder / "root"
    copy_with_libraries(Path(__file__).with_name("init.sh"), root, "/init")
    copy_with_libraries(Path("/bin/busybox"), root, "/bin/busybox")
    # Whichever are built, so that a script can try a part of an unfinished tree.
    for program in filter(Path.exists, (paths.HOTLINE, paths.HOTLINED, paths.SYMBOL_WORKER)):
        copy_with_libraries(program, root, f"/opt/hotline/{program.relative_to(paths.BUILD)}")
    for file in files:
        copy_with_libraries(file, root, f"/work/{file.name}")
    archive = folder / "initramfs"
    run("sh", "-c", 'chmod -R a+rX . && find . | cpio -o -H newc -R 0:0 >"$0"', archive, cwd=root)
    return archive


@contextlib.contextmanager
def booted(kernel: Kernel, files: Iterable[Path] = ()) -> Iterator[Guest]:
    """A running guest, with `files` in /work and the libraries that they need in place."""
    ours, theirs = socket.socketpair()
    ours.settimeout(ANSWER_SECONDS)
    with ours, theirs, tempfile.TemporaryDirectory() as folder:
        console = Path(folder, "console")
        with running(
            "qemu-system-x86_64", "-accel", "tcg", "-smp", 2, "-m", "2G", "-nic", "none",
            "-nodefaults", "-display", "none", "-no-reboot",
            "-serial", f"file:{console}", "-serial", "stdio",
            "-kernel", kernel.image, "-initrd", make_initramfs(Path(folder), files),
            # The timer check fails when the host is busy.
            "-append", "console=ttyS0 quiet panic=-1 no_timer_check",
            stdin=theirs, stdout=theirs,
        ):
            theirs.close()
            guest = Guest(ours.makefile("rw"), console)
            guest.read_answer()
            yield guest


def main(version: str, script: str, *files: str) -> int:
    if version not in METAPACKAGES:
        raise SystemExit(f"there is no guest {version}; choose from {', '.join(METAPACKAGES)}")
    text = Path(script).read_text()
    with booted(fetch_kernel(version), map(Path, files)) as guest:
        result = guest.run(text, check=False)
    sys.stdout.write(result.stdout)
    sys.stderr.write(result.stderr)
    return result.returncode


if __name__ == "__main__":
    raise SystemExit(main(*sys.argv[1:]))
