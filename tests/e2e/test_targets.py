"""What a recording covers, with a daemon and without."""

import subprocess

from tests.support.attach import ENDLESS, recorder, started
from tests.support.cli import folded, record, report
from tests.support.paths import HOTLINE
from tests.support.processes import run
from tests.support.stacks import BURN, MAIN, THREAD, assert_only_work, assert_stacks


def assert_whole_family(recording):
    stacks = folded(recording)
    for when in ("present", "future"):
        assert_stacks(stacks, f"{when}_thread", f"{THREAD};{when}_thread(;.*)?", at_least=50)
        assert_stacks(stacks, f"{when}_child", f"{MAIN};{when}_child(;.*)?", at_least=50)
    assert_stacks(stacks, "burn", rf"({THREAD}|{MAIN});\w+_(thread|child);{BURN}", at_least=300)
    assert len(report(recording, "--by", "pid", "--function", "^burn$").rows) == 3
    assert len(report(recording, "--by", "tid", "--function", "^burn$").rows) == 4


def names(recording):
    return {row["comm"] for row in report(recording, "--by", "comm").rows}


def test_a_command_with_its_threads_and_children(build, tmp_path, route, first):
    with started(first, ENDLESS):
        recording = record(tmp_path / "recording", *route, command=[build("family.c")], input="\n")
    assert_whole_family(recording)
    assert "first" not in names(recording)


def test_a_pid_with_present_and_future_threads_and_children(build, tmp_path, route, unwind, first):
    recording = tmp_path / "recording"
    with started(first, ENDLESS), started(build("family.c"), stdin=subprocess.PIPE) as family:
        with recorder(recording, *route, "--unwind", unwind, "-p", family.pid) as client:
            family.process.communicate("\n")
            client.wait()  # The target's exit ends the recording.
    assert_whole_family(recording)
    assert names(recording) == {"family"}


def test_several_pids(build, tmp_path, route, first, second):
    recording = tmp_path / "recording"
    with started(first, ENDLESS) as one, started(second, ENDLESS) as other:
        with started(build("split.c"), ENDLESS):
            with recorder(recording, *route, "-p", f"{one.pid},{other.pid}"):
                one.wait_for_work(100)
                other.wait_for_work(20)
    assert names(recording) == {"first", "second"}
    assert_only_work(recording, "first_work", 50, "--pid", one.pid)
    assert_only_work(recording, "second_work", 10, "--pid", other.pid)


def test_a_cgroup(build, tmp_path, route, unwind, first, second):
    recording = tmp_path / "recording"
    with started(first, ENDLESS) as member, started(build("split.c"), ENDLESS):
        with recorder(recording, *route, "--unwind", unwind, "--cgroup", member.cgroup.name):
            member.wait_for_work(100)
            run(*member.cgroup.command(second, 100))
    assert "split" not in names(recording)
    assert_only_work(recording, "first_work", 50, "--comm", "first")
    assert_only_work(recording, "second_work", 50, "--comm", "second")


def test_everything(tmp_path, route, unwind, first, second):
    recording = tmp_path / "recording"
    with started(first, ENDLESS) as earlier, recorder(recording, *route, "--unwind", unwind, "-a"):
        earlier.wait_for_work(100)
        run(second, 100)
    assert_only_work(recording, "first_work", 50, "--pid", earlier.pid)
    assert_only_work(recording, "second_work", 50, "--comm", "second")


def test_everything_ends_at_the_pid_namespace(tmp_path, unwind, first, second):
    recording = tmp_path / "recording"
    inside = f'{second} {ENDLESS} & "$0" record -a --unwind {unwind} -o {recording} --duration 0.5s'
    with started(first, ENDLESS):
        run("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", inside, HOTLINE)
    assert "first" not in names(recording)
    assert_only_work(recording, "second_work", 10)
