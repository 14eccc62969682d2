"""Each failure is one clear line, and costs nothing that was recorded before it."""

import errno

import pytest

from tests.support.attach import ENDLESS, recorder, started
from tests.support.cli import assert_clear_error, hotline, report, report_if_any
from tests.support.daemon import ALWAYS_ON, private_daemon
from tests.support.processes import run, wait_until
from tests.support.stacks import assert_only_work
from tests.support.strangers import stranger

NO_SPACE = "no space|full"


def samples_so_far(recording):
    result = report_if_any(recording)
    return result.meta["samples"] if result else 0


def fill(disk):
    with pytest.raises(OSError) as error, (disk / "filler").open("wb") as filler:
        filler.write(bytes(8 << 20))
    assert error.value.errno == errno.ENOSPC


@pytest.mark.parametrize("flags, patterns", [
    ("-p 4194000", ["4194000", "no (such )?process|not exist"]),
    ("--cgroup /no/such/group", ["/no/such/group"]),
    ("-e page-fualts -- true", ["page-fualts", "page-faults"]),
    ("--interval soon -- true", ["--interval", "soon"]),
    ("--unwind psychic -- true", ["psychic", "snapshot"]),
    ("-- /no/such/program", ["/no/such/program", "no such file|not found"]),
], ids=["pid", "cgroup", "event", "interval", "unwinder", "command"])
def test_a_recording_that_cannot_begin(tmp_path, route, flags, patterns):
    recording = tmp_path / "recording"
    result = hotline("record", *route, "-o", recording, *flags.split(), check=False)
    assert_clear_error(result, *patterns)
    assert len(result.stderr.splitlines()) == 1
    assert not recording.exists()


def test_a_refused_request_leaves_other_recordings_running(tmp_path, daemon, first):
    recording = tmp_path / "recording"
    with started(first, ENDLESS) as target, recorder(recording, *daemon.flags, "-p", target.pid):
        target.wait_for_work(100)
        for flags in (["-p", 4194000], ["-p", target.pid, "-e", "page-fualts"]):
            result = hotline("record", *daemon.flags, "-o", tmp_path / "no", *flags, check=False)
            assert_clear_error(result, str(flags[-1]))
        target.wait_for_work(100)
    assert_only_work(recording, "first_work", 150)


def test_missing_privileges(first):
    with stranger() as user, started(first, ENDLESS) as target:
        result = user.hotline("record", "-p", target.pid, "--duration", "1s")
    assert_clear_error(result, "permission|permitted|may not", "root|sudo|CAP_|hotlined|paranoid")


@pytest.mark.parametrize("command", ["report", "status"])
def test_no_daemon_to_ask(tmp_path, command):
    result = hotline(command, "--socket", tmp_path / "socket", check=False)
    assert_clear_error(result, str(tmp_path / "socket"), "daemon|hotlined")


@pytest.mark.parametrize("content", [b"", b"Dear diary,\n", bytes(range(256)) * 9, None],
                         ids=["empty", "text", "binary", "missing"])
def test_a_file_that_is_no_profile(tmp_path, content):
    path = tmp_path / "letter"
    if content is not None:
        path.write_bytes(content)
    reason = "no such file" if content is None else "profile"
    assert_clear_error(hotline("report", path, check=False), str(path), f"letter.*{reason}")


def test_a_disk_that_is_full_from_the_start(small_disk, route, first):
    fill(small_disk)
    quiet = ["sh", "-c", f"{first} 50 >/dev/null"]
    result = hotline("record", *route, "-o", small_disk / "recording", "--", *quiet, check=False)
    assert_clear_error(result, NO_SPACE, str(small_disk))


def test_a_disk_that_fills_during_a_recording(tmp_path, small_disk, first):
    recording = small_disk / "recording"
    service = private_daemon(tmp_path / "daemon", daemon={"flush_interval": "100ms"})
    with service as daemon, started(first, ENDLESS) as target:
        with recorder(recording, *daemon.flags, "-F", 10000, "-p", target.pid) as client:
            wait_until(lambda: samples_so_far(recording) >= 1000, "samples are on the disk")
            fill(small_disk)
            before = samples_so_far(recording)
            assert_clear_error(client.result(), NO_SPACE, str(small_disk))
    assert samples_so_far(recording) >= before
    assert_only_work(recording, "first_work", 50)


def test_the_daemon_outlasts_a_full_disk(tmp_path, small_disk, first, second):
    settings = ALWAYS_ON | {"daemon": ALWAYS_ON["daemon"] | {"data_dir": small_disk / "data"}}
    with private_daemon(tmp_path / "daemon", **settings) as daemon:
        run(first, 300)
        before = daemon.wait_for_history(20, "--comm", "first").meta["samples"]
        fill(small_disk)
        with started(second, ENDLESS):
            wait_until(lambda: "no space" in daemon.log.read_text().lower(), "the daemon complains")
        assert report(*daemon.flags, "--comm", "first").meta["samples"] >= before

        (small_disk / "filler").unlink()
        with started(second, ENDLESS) as later:
            daemon.wait_for_history(10, "--pid", later.pid)
