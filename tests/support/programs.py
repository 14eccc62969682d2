"""Building the programs that tests profile."""

from pathlib import Path

from tests.support.paths import PROGRAMS, ROOT
from tests.support.processes import Argument, run


def compile_program(source: str | Path, output: Path, *flags: Argument, compiler: str = "") -> Path:
    """Builds a file of tests/programs, or one at an absolute path, as Debian would.

    That is, optimised and without frame pointers, but with debug information. Later flags win.
    """
    path = PROGRAMS / source
    language = ["-std=c++20"] if path.suffix == ".cc" else ["-D_GNU_SOURCE"]
    compiler = compiler or ("g++" if path.suffix == ".cc" else "gcc")
    run(compiler, *language, "-O2", "-g", "-pthread", f"-I{ROOT}", path, "-o", output, *flags)
    return output


def line_of(source: str | Path, marker: str) -> int:
    """The number of the one line of a program that holds `marker`."""
    lines = (PROGRAMS / source).read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if marker in line)
    return number
