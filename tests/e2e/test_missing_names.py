"""Binaries that are stripped or damaged get addresses, and never a wrong name."""

import re
import shutil
import struct

import pytest

from tests.support.cli import folded, record, report
from tests.support.processes import run
from tests.support.programs import FIRST, LIBRARY, SECOND
from tests.support.stacks import (
    ANY_CALLEES, FRAME, LIBC_START, MAIN, READ_CLOCK, assert_lines, assert_stacks,
)


@pytest.fixture
def unstripped(build):
    return build("hidden_function.c", "-rdynamic", "-fno-toplevel-reorder")


@pytest.fixture
def stripped(tmp_path, unstripped):
    run("strip", "-o", tmp_path / "stripped", unstripped)
    return tmp_path / "stripped"


def test_a_stripped_function_is_named_by_its_start(profile, unstripped, stripped):
    address = re.search(r"0*(\w+) t hidden\n", run("nm", unstripped).stdout)[1]
    name = f"stripped+0x{address}"
    recording = profile(stripped)
    expected = f"{MAIN};{re.escape(name)}{ANY_CALLEES}"
    assert_stacks(folded(recording), re.escape(name), expected, at_least=90)
    functions = report(recording)
    assert functions.share(function=name) > 0.8
    assert not functions.matching(function="exported_neighbour")


def test_debug_files_installed_later_name_a_recording(tmp_path, unstripped, stripped):
    recording = record(tmp_path / "recording", command=[stripped])
    assert not report(recording).matching(function="hidden")
    stripped.unlink()

    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", unstripped).stdout)[1]
    debug_file = tmp_path / "debug/.build-id" / build_id[:2] / f"{build_id[2:]}.debug"
    debug_file.parent.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", unstripped, debug_file)

    flags = ["--debug-dir", tmp_path / "debug"]
    assert_stacks(folded(recording, *flags), "hidden", f"{MAIN};hidden{READ_CLOCK}", at_least=90)
    assert_lines(recording, "hidden_function.c", 30, *flags)


def section_range(library, name):
    table = run("readelf", "-SW", library).stdout
    found = re.search(rf" {re.escape(name)} +\w+ +\w+ (\w+) (\w+)", table)
    return int(found[1], 16), int(found[2], 16)


def damage(library, part):
    """Harms only what the dynamic loader does not read, so that the library still runs."""
    image = bytearray(library.read_bytes())
    if part == "tail":
        del image[section_range(library, ".debug_info")[0] + 20:]
    elif part == "section_headers":
        struct.pack_into("<Q", image, 0x28, 2**63)
    else:
        offset, size = section_range(library, part)
        image[offset:offset + size] = (b"\x9d\xff\x07\x80" * size)[:size]
    library.write_bytes(image)


@pytest.mark.parametrize(
    "part", ["tail", "section_headers", ".symtab", ".eh_frame", ".debug_info", ".debug_line"]
)
def test_a_malformed_library_costs_only_its_own_names(build, tmp_path, profile, part):
    damaged = tmp_path / "damaged.so"
    # Without a build ID, so that nothing that is known of the intact library applies.
    shutil.copy(build("named.c", *FIRST, *LIBRARY, "-Wl,--build-id=none"), damaged)
    damage(damaged, part)
    recording = profile(build("plugins.c"), damaged, build("named.c", *SECOND, *LIBRARY), 1, 100)

    stacks = folded(recording)
    intact = f"{MAIN};use_second;use_library;enter;second_work{READ_CLOCK}"
    assert_stacks(stacks, "second_work", intact, at_least=50)
    assert_lines(recording, "named.c", 50)

    address = r"damaged\.so\+0x\w+"
    callers = rf"_start;{LIBC_START};main;use_first;use_library;(enter|{address})|\[truncated\]"
    hot = report(recording, "--by", "module,function").matching(module="damaged.so")[0]
    assert re.fullmatch(f"first_work|{address}", hot["function"])
    assert report(recording, "--by", "module").sum("self", module="damaged.so") >= 50e6
    assert_stacks(stacks, re.escape(hot["function"]), f"({callers})(;{FRAME})+", at_least=1)
