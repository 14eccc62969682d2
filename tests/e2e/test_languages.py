"""Go and Rust, which bring their own conventions for frames and names."""

import pytest

from tests.support.cli import folded
from tests.support.paths import PROGRAMS
from tests.support.processes import run
from tests.support.stacks import ANY_CALLEES, LIBC_START, assert_lines, assert_stacks


@pytest.mark.parametrize("link_flags", ["", "-s -w"], ids=["full", "stripped"])
def test_go(tmp_path, profile, link_flags):
    program = tmp_path / "chain"
    run("go", "build", f"-ldflags={link_flags}", "-o", program, PROGRAMS / "chain.go")
    # Preemption would move a few samples to a signal stack, which has a test of its own.
    recording = profile("env", "GODEBUG=asyncpreemptoff=1", program)
    callers = r"runtime\.goexit(\.abi0)?;runtime\.main;main\.main;main\.outer;main\.inlined"
    assert_stacks(folded(recording), r"main\.burn", rf"{callers};main\.burn{ANY_CALLEES}", 75)
    assert_lines(recording, "chain.go", 75)


def test_rust(tmp_path, profile):
    program = tmp_path / "chain"
    run("rustc", "-O", "-g", "-o", program, PROGRAMS / "chain.rs")
    recording = profile(program)
    callers = f"_start;{LIBC_START};main{ANY_CALLEES};chain::main;chain::outer;chain::inlined"
    assert_stacks(folded(recording), "chain::burn", f"{callers};chain::burn{ANY_CALLEES}", 75)
    assert_lines(recording, "chain.rs", 75)
