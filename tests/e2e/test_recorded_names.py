"""Debug files as the sandboxed worker finds them, and as views find them afterwards."""

import os
import shutil

import pytest

from tests.support.cli import folded, record, report
from tests.support.names import build_id_path, copy_program, strip_into
from tests.support.processes import run
from tests.support.programs import compile_program, line_of

NOBODY = 65534


def build_busy(folder, *flags):
    folder.mkdir()
    return compile_program("names/busy.c", folder / "busy", *flags)


def link_to_debug_file(program):
    strip_into(program, program.with_suffix(".dbg"), "--compress-debug-sections")
    run("objcopy", f"--add-gnu-debuglink={program.with_suffix('.dbg')}", program)


def assert_named(*source):
    ((stack, _),) = folded(*source).most_common(1)
    assert stack[-3:] == ("main", "work", "spin")
    by_line = report(*source, "--by", "line")
    assert by_line.share(line=line_of("names/busy.c", "spin works")) > 0.5
    assert not any("busy" in note for note in by_line.meta["notes"])


def assert_nameless(*source):
    result = report(*source)
    assert result.rows[0]["function"].startswith("busy+0x")
    assert any("busy" in note and "stripped" in note for note in result.meta["notes"])


@pytest.mark.parametrize("form", ["debuglink", "dwo", "dwp", "dwz"])
def test_the_worker_gets_at_other_files(tmp_path, form):
    folder = tmp_path / "bin"
    program = build_busy(folder, *(["-gsplit-dwarf", "-gdwarf-4"] * (form in ("dwo", "dwp"))))
    if form == "debuglink":
        link_to_debug_file(program)
    if form == "dwp":
        run("dwp", "-e", program)
        next(folder.glob("*.dwo")).unlink()
    if form == "dwz":
        run("dwz", "-m", folder / "common", program, copy_program(program, tmp_path))
    recording = record(tmp_path / "recording", "-F", 1000, command=[program])
    shutil.rmtree(folder)
    assert_named(recording)


def test_a_debug_dir_names_a_recording_whose_program_is_gone(tmp_path):
    program = build_busy(tmp_path / "bin")
    strip_into(program, build_id_path(tmp_path / "debug", program))
    recording = record(tmp_path / "recording", "-F", 1000, command=[program])
    program.unlink()
    assert_nameless(recording)
    assert_named(recording, "--debug-dir", tmp_path / "debug")


def test_a_debug_file_that_comes_later_is_read_unless_it_is_another_users(tmp_path):
    program = build_busy(tmp_path / "bin")
    link_to_debug_file(program)
    debug_file = program.with_suffix(".dbg")
    debug_file.rename(tmp_path / "waiting")
    recording = record(tmp_path / "recording", "-F", 1000, command=[program])
    assert_nameless(recording)
    (tmp_path / "waiting").rename(debug_file)
    assert_named(recording)
    os.chown(debug_file, NOBODY, NOBODY)
    assert_nameless(recording)
