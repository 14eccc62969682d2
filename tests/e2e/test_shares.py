"""Time goes to the functions and lines that spent it."""

import re
from collections import Counter

import pytest

from tests.support.attach import ENDLESS, record_work, started
from tests.support.bounds import assert_share
from tests.support.cli import record, report
from tests.support.paths import PROGRAMS
from tests.support.processes import run
from tests.support.programs import line_of


def assert_known_split(recording):
    functions = report(recording)
    samples = functions.meta["samples"]
    assert (functions.meta["lost"], functions.meta["event"]) == (0, "cpu-clock")
    assert_share(functions.share(function="major"), 0.7, samples, slack=0.02)
    assert_share(functions.share(function="minor"), 0.3, samples, slack=0.02)
    lines = report(recording, "--by", "line")
    for marker, share in (("// half", 0.5), ("// a fifth", 0.2), ("// the rest", 0.3)):
        place = {"file": str(PROGRAMS / "split.c"), "line": line_of("split.c", marker)}
        assert_share(lines.share(**place), share, samples, slack=0.02)


def test_a_known_split_when_launched(build, tmp_path, route):
    recording = record(tmp_path / "recording", *route, "-F", 4000, command=[build("split.c"), 600])
    assert_known_split(recording)
    assert report(recording).sum("self") == pytest.approx(600e6, rel=0.15)


def test_a_known_split_when_attached(build, tmp_path, route):
    with started(build("split.c"), ENDLESS) as target:
        assert_known_split(record_work(tmp_path / "recording", target, 600, *route, "-F", 4000))


def test_flat_shares_agree_with_perf(tmp_path):
    # Without DWARF, since perf's flat report knows nothing of inlined functions.
    python = tmp_path / "interpreter"
    run("objcopy", "--strip-debug", "-R", ".note.gnu.build-id", "/usr/bin/python3.11d", python)

    # Both watch the same run, so that only sampling error parts them.
    data = tmp_path / "perf.data"
    perf = ["perf", "record", "-N", "--no-bpf-event", "-e", "cpu-clock", "-F", 3109, "-o", data]
    work = [python, PROGRAMS / "interpreter_work.py", 8]
    recording = record(tmp_path / "recording", "-F", 3000, command=[*perf, "--", *work])
    ours = report(recording, "--comm", python.name)

    table = run("perf", "report", "-i", data, "--stdio", "-n", "--sort", "sym").stdout
    theirs = Counter()
    for samples, name in re.findall(r"% +(\d+) +\[.\] (\w+)", table):
        theirs[name] += int(samples)
    assert len(theirs) >= 10
    # The difference of two samplings has twice the variance of one.
    samples = min(theirs.total(), ours.meta["samples"]) / 2
    for name, count in theirs.most_common(10):
        assert ours.share(function=name) > 0
        assert_share(ours.share(function=name), count / theirs.total(), samples, slack=0)
