"""The programs of tests/programs/names, and what their addresses must be called."""

import re
import shutil
from pathlib import Path
from typing import Any

from tests.support.cli import Report, view
from tests.support.paths import PROGRAMS
from tests.support.processes import Argument, run
from tests.support.programs import compile_program, line_of

Frame = tuple[str, str, int]  # Function, the last part of the file's path, line.
Chains = dict[str, list[Frame]]


def frame(function: str, source: str, marker: str) -> Frame:
    return function, source, line_of(f"names/{source}", marker)


INNER = frame("app::inner", "shared.h", "inner marks")
BOTH_WAYS = frame("app::(anonymous namespace)::both_ways<unsigned long>", "first.cc", "ways marks")
CXX_CHAINS: Chains = {
    "chain": [
        INNER,
        frame("app::Box<int>::middle", "shared.h", "middle calls inner"),
        frame("app::outer", "first.cc", "outer calls middle"),
    ],
    "inlined": [BOTH_WAYS, frame("app::host", "first.cc", "host calls both_ways")],
    "outlined": [BOTH_WAYS],
    "cold": [INNER, frame("app::split", "first.cc", "split calls inner")],
    "clone": [frame("app::cloned", "first.cc", "cloned marks")],
    "local": [INNER, frame("app::with_local_class()::Local::run", "first.cc", "run calls inner")],
    "second": [
        INNER,
        frame("app::Box<char>::middle", "shared.h", "middle calls inner"),
        frame("app::(anonymous namespace)::scattered", "second.cc", "scattered calls middle"),
        frame("app::second_unit", "second.cc", "second_unit calls scattered"),
    ],
}
# What the symbol table alone gives.
CXX_SYMBOLS: Chains = {label: [(chain[-1][0], "", 0)] for label, chain in CXX_CHAINS.items()}

LEAF = frame("leaf", "plain.c", "leaf marks")
C_CHAINS: Chains = {
    "exported": [LEAF, frame("exported", "plain.c", "exported calls leaf")],
    "hidden": [LEAF, frame("hidden", "plain.c", "hidden calls leaf")],
    "alias": [frame("known_name", "plain.c", 'MARK("alias")')],
}


def build_cxx(output: Path, *flags: Argument, compiler: str = "") -> Path:
    second = PROGRAMS / "names/second.cc"
    return compile_program("names/first.cc", output, second, *flags, compiler=compiler)


def copy_program(program: Path, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(program, folder))


def marks_of(program: Path) -> dict[str, str]:
    """Runs the program for the address of each of its labels."""
    return dict(line.split() for line in run(program).stdout.splitlines())


def symbolize(binary: Path, addresses: list[str], *flags: Argument, **options: Any) -> Report:
    return view("symbolize", binary, *flags, input="\n".join(addresses), **options)


def frames_of(row: dict[str, Any]) -> list[Frame]:
    return [(f["function"], Path(f["file"]).name, f["line"]) for f in row["frames"]]


def chains(program: Path, *flags: Argument, problem: str = "^$", **options: Any) -> Chains:
    """The frames of each label. What hotline says is missing must match `problem`."""
    marks = marks_of(program)
    result = symbolize(program, list(marks.values()), *flags, **options)
    assert re.search(problem, result.meta["problem"]), result.meta["problem"]
    return dict(zip(marks, map(frames_of, result.rows), strict=True))


def symbols_of(binary: Path, *flags: str) -> dict[str, tuple[int, int]]:
    """The address and size of each symbol that has a size."""
    rows = map(str.split, run("nm", "-S", "--defined-only", *flags, binary).stdout.splitlines())
    return {row[3]: (int(row[0], 16), int(row[1], 16)) for row in rows if len(row) == 4}


def build_id_of(binary: Path) -> str:
    return run("readelf", "-n", binary).stdout.partition("Build ID: ")[2].split()[0]


def build_id_path(debug_dir: Path, binary: Path) -> Path:
    build_id = build_id_of(binary)
    return debug_dir / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"


def strip_into(program: Path, debug_file: Path, *flags: Argument) -> None:
    """Moves the program's symbols and DWARF to `debug_file`."""
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", *flags, program, debug_file)
    run("strip", program)
