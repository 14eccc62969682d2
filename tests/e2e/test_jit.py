"""Generated code: walked by frame pointers, and named by perf maps and jitdump files."""

from pathlib import Path

import pytest

from tests.support.cli import folded, report
from tests.support.paths import PROGRAMS
from tests.support.processes import run
from tests.support.stacks import (
    ANY_CALLEES, FRAME, LIBC_START, MAIN, THREAD,
    assert_lines, assert_stacks, count_matching, describe, through,
)

HALVES = "first_half|second_half"
ADDRESS = r"[^;]*(0x[0-9a-f]+|\[[^;]+\])"


@pytest.fixture(autouse=True)
def remove_perf_maps(tmp_path):
    yield
    for row in report(tmp_path / "recording", "--by", "pid").rows:
        Path(f"/tmp/perf-{row['pid']}.map").unlink(missing_ok=True)


def assert_generated_frames(recording, caller, frames):
    stacks = folded(recording)
    assert_stacks(stacks, caller, f"{MAIN};({caller})(;{frames}|;read_clock{ANY_CALLEES})?", 75)
    assert count_matching(through(stacks, caller), f"{MAIN};({caller});{frames}") >= 75
    assert_lines(recording, "jit.c", 75)


def test_code_without_names_is_walked(build, profile):
    assert_generated_frames(profile(build("jit.c"), "none"), HALVES, f"{ADDRESS};{ADDRESS}")


def test_a_perf_map_names_code(build, profile):
    assert_generated_frames(profile(build("jit.c"), "map"), HALVES, "jit_outer;jit_inner")


def test_another_users_perf_map_is_not_believed(build, profile):
    assert_generated_frames(profile(build("jit.c"), "foreign-map"), HALVES, f"{ADDRESS};{ADDRESS}")


def test_a_perf_map_is_read_in_the_targets_namespaces(build, profile):
    # The file has the inner PID in its name, and lies in a /tmp that only the target sees.
    program = build("jit.c")
    script = f"cd {program.parent} && mount -t tmpfs tmpfs /tmp && exec ./{program.name} map"
    recording = profile("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script)
    assert_generated_frames(recording, HALVES, "jit_outer;jit_inner")


def test_a_jitdump_names_code_as_it_was_at_the_time(build, profile):
    recording = profile(build("jit.c"), "jitdump")
    assert_generated_frames(recording, "first_half", "jit_outer;jit_inner")
    assert_generated_frames(recording, "second_half", "jit_outer;jit_recompiled")


def assert_hot_loop(recording, callers):
    """Nearly all: a sample in a generated prologue cannot show its caller by frame pointers."""
    hot = f"{FRAME}hotLoop[^;]*"
    stacks = through(folded(recording), hot)
    assert stacks.total() >= 200, report(recording, "--limit", 10).rows
    right = count_matching(stacks, f"{callers};{hot}{ANY_CALLEES}")
    assert right >= 0.95 * stacks.total(), describe(stacks)


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node(profile, flag):
    flags = [flag, "--interpreted-frames-native-stack", "--no-turbo-inlining"]
    recording = profile("node", *flags, PROGRAMS / "hot_loop.js")
    assert_hot_loop(recording, f"{FRAME};{LIBC_START}{ANY_CALLEES};{FRAME}driveLoop[^;]*")


def test_the_jvm(tmp_path, profile):
    run("javac", "-d", tmp_path, PROGRAMS / "HotLoop.java")
    features = ["PreserveFramePointer", "UnlockDiagnosticVMOptions", "DumpPerfMapAtExit"]
    recording = profile("java", *(f"-XX:+{name}" for name in features), "-cp", tmp_path, "HotLoop")
    assert_hot_loop(recording, f"{THREAD}{ANY_CALLEES};JavaCalls::call_helper[^;]*{ANY_CALLEES}")
