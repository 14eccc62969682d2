"""Debian's kernels, unpacked but not installed."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.support.processes import run

CACHE = Path("/var/cache/hotline-dev")
METAPACKAGES = {"6.1": "linux-image-cloud-amd64", "6.12": "linux-image-6.12-cloud-amd64"}


@dataclass(frozen=True)
class Kernel:
    folder: Path

    @property
    def image(self) -> Path:
        return next(self.folder.glob("boot/vmlinuz-*"))

    def module(self, name: str) -> Path:
        return next(self.folder.rglob(f"{name}.ko*"))


def fetch_kernel(version: str) -> Kernel:
    folder = CACHE / f"linux-{version}"
    if not folder.exists():
        CACHE.mkdir(exist_ok=True)
        # The archive keeps only the newest kernel, which an old list does not name.
        run("apt-get", "-qq", "update")
        depends = run("apt-cache", "depends", METAPACKAGES[version], check=False).stdout
        assert depends, f"apt has no {METAPACKAGES[version]}; add bookworm-security to its sources"
        package = re.findall(r"Depends: (linux-image-\S+)", depends)[0]
        with tempfile.TemporaryDirectory(dir=CACHE) as work:
            run("apt-get", "download", package, cwd=work, timeout=None)
            run("dpkg-deb", "-x", *Path(work).glob("*.deb"), "unpacked", cwd=work)
            Path(work, "unpacked").rename(folder)
    return Kernel(folder)
