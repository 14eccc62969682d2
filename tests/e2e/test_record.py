"""`hotline record` as a command: streams, exit status, signals and its folder."""

import os
import signal
from pathlib import Path

import pytest

from tests.support.attach import ENDLESS, recorder, started
from tests.support.cli import hotline, record, report
from tests.support.paths import HOTLINE
from tests.support.processes import DEADLINE_SECONDS, run, wait_until
from tests.support.stacks import assert_only_work


def test_the_command_keeps_its_streams_and_arguments(tmp_path, route):
    command = ["sh", "-c", 'cat; echo "$0" "$1"; echo complaint >&2', "-o", "two words"]
    result = hotline("record", *route, "-o", tmp_path / "recording", "--", *command, input="in\n")
    assert result.stdout == "in\n-o two words\n"
    assert "complaint" in result.stderr.splitlines()


@pytest.mark.parametrize("command", [
    ["ls", "/proc/self/fd"], ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"],
], ids=["descriptors", "signals"])
def test_the_command_inherits_nothing_of_the_recorders(tmp_path, route, command):
    recorded = hotline("record", *route, "-o", tmp_path / "recording", "--", *command)
    assert recorded.stdout == run(*command).stdout


@pytest.mark.parametrize("ending, status", [("exit 7", 7), ("kill -TERM $$", 128 + signal.SIGTERM)])
def test_the_exit_status_is_passed_on(tmp_path, route, first, ending, status):
    recording = tmp_path / "recording"
    script = f"{first} 100; {ending}"
    result = hotline("record", *route, "-o", recording, "--", "sh", "-c", script, check=False)
    assert result.returncode == status
    assert_only_work(recording, "first_work", 50)


def test_ctrl_c_ends_a_command_and_its_recording_whole(tmp_path, route, first):
    recording = tmp_path / "recording"
    command = [HOTLINE, "record", *route, "-o", recording, "--", first, ENDLESS]
    with started(*command, start_new_session=True) as session:
        tasks = [Path(f"/proc/{pid}") for pid in session.cgroup.pids()]
        (times,) = (task / "schedstat" for task in tasks if (task / "exe").resolve() == first)
        wait_until(lambda: int(times.read_text().split()[0]) >= 100e6, "the command has worked")
        os.killpg(session.pid, signal.SIGINT)  # As a terminal does.
        assert session.process.wait(DEADLINE_SECONDS) == 128 + signal.SIGINT
    assert_only_work(recording, "first_work", 75)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def test_a_signal_ends_an_attached_recording_whole(tmp_path, route, first, number):
    recording = tmp_path / "recording"
    with started(first, ENDLESS) as target, recorder(recording, *route, "-p", target.pid) as client:
        target.wait_for_work(100)
        client.process.send_signal(number)
        client.wait()
        assert target.process.poll() is None
    assert_only_work(recording, "first_work", 75)


def test_an_earlier_recording_is_never_overwritten(tmp_path, first, second):
    hotline("record", "--", first, 100, cwd=tmp_path)
    hotline("record", "--", second, 100, cwd=tmp_path, check=False)
    folders = tmp_path.glob("hotline.data*")
    kept = [path for path in folders if report(path).matching(function="first_work")]
    assert len(kept) == 1
    assert_only_work(kept[0], "first_work", 50)


def test_a_recording_explains_itself(tmp_path, first):
    recording = record(tmp_path / "recording", command=[first, 100])
    first.unlink()
    moved = recording.rename(tmp_path / "elsewhere")
    no_cache = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "empty")}
    assert report(moved, env=no_cache).rows[0]["function"] == "first_work"
    assert_only_work(moved, "first_work", 50)
