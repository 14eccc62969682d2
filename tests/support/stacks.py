"""Checks on stacks and lines. A pattern is a regular expression over frames joined by ";"."""

import re
from collections import Counter
from pathlib import Path

from tests.support.cli import Stack, folded, report
from tests.support.processes import Argument
from tests.support.programs import lines_of

TRUNCATED = "[truncated]"

FRAME = "[^;]+"
ANY_CALLEES = f"(;{FRAME})*"
# libc's own frames have other names, or none, where its debug files are not installed.
LIBC_START = rf"__libc_start_main\w*;{FRAME}"
MAIN = f"_start;{LIBC_START};main"
THREAD = r"(\w*clone3?;start_thread|libc\.so\.6\+0x\w+;libc\.so\.6\+0x\w+)"
# The leaf of most test programs, which now and then asks how long it has run.
READ_CLOCK = f"(;read_clock{ANY_CALLEES})?"
BURN = f"burn{READ_CLOCK}"


def user_stacks(stacks: Counter[Stack]) -> Counter[str]:
    """Without kernel frames, and so without the samples that have no user stack to give."""
    result: Counter[str] = Counter()
    for stack, samples in stacks.items():
        if frames := [frame for frame in stack if not frame.endswith("_[k]")]:
            result[";".join(frames)] += samples
    return result


def through(stacks: Counter[Stack], function: str) -> Counter[str]:
    """The user stacks with a frame that matches the pattern `function`."""
    wanted = re.compile(f"(^|;)({function})(;|$)")
    return Counter({stack: n for stack, n in user_stacks(stacks).items() if wanted.search(stack)})


def count_matching(stacks: Counter[str], pattern: str) -> int:
    return sum(samples for stack, samples in stacks.items() if re.fullmatch(pattern, stack))


def describe(stacks: Counter[str]) -> str:
    def shorten(stack: str) -> str:
        return stack if len(stack) < 600 else f"{stack[:300]} ... {stack[-300:]}"

    return "".join(f"\n{samples:6} {shorten(stack)}" for stack, samples in stacks.most_common(12))


def assert_stacks(stacks: Counter[Stack], function: str, pattern: str, at_least: float) -> None:
    """There are enough samples in or below `function`, and every one has the expected stack."""
    found = through(stacks, function)
    wrong = Counter({stack: n for stack, n in found.items() if not re.fullmatch(pattern, stack)})
    assert not wrong, f"{wrong.total()} of {found.total()} are not {pattern}:{describe(wrong)}"
    assert found.total() >= at_least, (
        f"{found.total()} samples in {function}, not {at_least}:{describe(user_stacks(stacks))}"
    )


def assert_lines(recording: Path, source: str, milliseconds: float, *flags: Argument) -> None:
    """Each line of `source` that is marked as sampled was on the stack for at least that long."""
    rows = report(recording, "--by", "line", *flags).rows
    totals: Counter[int] = Counter()
    for row in rows:
        if Path(row["file"] or "").name == source:
            totals[row["line"]] += row["total"] / 1e6
    marked = lines_of(source, "// sampled")
    assert marked, f"no line of {source} is marked"
    for line in marked:
        assert totals[line] >= milliseconds, f"{source}:{line} lacks time: {dict(totals)}"


def assert_only_work(recording: Path, function: str, milliseconds: float, *flags: Argument) -> None:
    """Of the builds of named.c, the one with this function ran, and no other."""
    expected = f"{MAIN};enter;{function}{READ_CLOCK}"
    assert_stacks(folded(recording, *flags), r"\w+_work", expected, at_least=milliseconds)
    assert_lines(recording, "named.c", milliseconds, *flags)
