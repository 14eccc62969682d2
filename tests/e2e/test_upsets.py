"""What happens around a recording while it runs: stalls, restarts, and things that go away."""

import os
import signal
import subprocess

import pytest

from tests.support.attach import ENDLESS, recorder, started
from tests.support.cgroups import own_cgroup
from tests.support.cli import assert_clear_error, hotline, record, report
from tests.support.daemon import private_daemon
from tests.support.paths import HOTLINE
from tests.support.processes import DEADLINE_SECONDS, run, running, wait_until
from tests.support.programs import FIRST, LIBRARY, SECOND


def test_lost_records_never_give_the_name_of_code_that_has_gone(build, tmp_path, daemon):
    libraries = [build("named.c", *flags, *LIBRARY) for flags in (FIRST, SECOND)]
    recording = tmp_path / "recording"
    with started(build("floods_records.c"), *libraries, stdin=subprocess.PIPE) as target:
        with recorder(recording, *daemon.flags, "-p", target.pid):
            daemon.process.send_signal(signal.SIGSTOP)
            target.process.stdin.close()
            assert target.process.stdout.readline() == "ready\n"
            daemon.process.send_signal(signal.SIGCONT)
            daemon.status()
            target.wait_for_work(100)
    result = report(recording)
    assert result.meta["lost_process_records"] > 0
    assert result.sum("samples", function="first_work") == 0
    assert result.sum("samples", function="second_work") >= 50


def test_a_period_counts_the_targets_events_alone(build, tmp_path):
    flags = ["--unwind", "kernel", "-e", "context-switches", "-c", 100]
    recording = record(tmp_path / "recording", *flags, command=[build("sleeps.c")])
    assert report(recording).sum("self") == pytest.approx(2000, abs=100 * os.cpu_count() + 100)


def test_a_module_has_the_name_that_it_was_mapped_under(tmp_path, daemon, first):
    link = tmp_path / "link"
    link.hardlink_to(first)
    for program in first, link:
        recording = record(tmp_path / f"of-{program.name}", *daemon.flags, command=[program, 30])
        assert report(recording).matching(function="first_work")[0]["module"] == program.name


@pytest.mark.parametrize("number, said", [
    (signal.SIGTERM, "ended early: the daemon was stopped"), (signal.SIGKILL, "cut short"),
], ids=["stopped", "killed"])
def test_a_report_says_that_the_daemon_went_away(tmp_path, daemon, first, number, said):
    recording = tmp_path / "recording"
    with started(first, ENDLESS) as target:
        with recorder(recording, *daemon.flags, "-p", target.pid) as client:
            daemon.process.send_signal(number)
            assert "daemon" in client.result().stderr
    result = hotline("report", recording)
    assert said in result.stdout + result.stderr


def test_a_signal_ends_the_wait_for_a_stalled_daemon(tmp_path, daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    command = [HOTLINE, "record", *daemon.flags, "-a", "-o", tmp_path / "recording"]
    with running(*command, stderr=subprocess.PIPE) as client:
        descriptors = f"/proc/{client.pid}/fd"
        wait_until(lambda: "signalfd" in run("ls", "-l", descriptors, check=False).stdout, "asking")
        client.terminate()
        assert client.wait(DEADLINE_SECONDS) == 1
        assert "interrupted" in client.stderr.read()
    daemon.process.send_signal(signal.SIGCONT)


def test_a_cgroup_that_is_made_anew(tmp_path, first):
    with own_cgroup() as cgroup:
        sampling = {"always_on": True, "interval": "1ms", "cgroup": cgroup.name}
        with private_daemon(tmp_path / "daemon", sampling=sampling) as daemon:
            with recorder(tmp_path / "recording", *daemon.flags, "--cgroup", cgroup.name) as client:
                cgroup.folder.rmdir()
                assert "cgroup was removed" in client.result().stderr
            wait_until(lambda: not daemon.status()["always_on"], "the history has stopped")
            cgroup.folder.mkdir()
            wait_until(lambda: daemon.status()["always_on"], "the history goes on")
            run(*cgroup.command(first, 100))
            assert report(*daemon.flags).sum("samples", function="first_work") >= 50


def test_a_shifted_clock_is_refused(tmp_path):
    command = [HOTLINE, "record", "--no-daemon", "-o", tmp_path / "recording", "true"]
    result = run("unshare", "--time", "--fork", "--monotonic", 1000, *command, check=False)
    assert_clear_error(result, "time namespace")
