"""A whole session on Redis as Debian ships it: stripped, and without frame pointers."""

import subprocess

from tests.support.cli import folded, record, report
from tests.support.daemon import ALWAYS_ON, private_daemon
from tests.support.processes import run, running, wait_until
from tests.support.redis import Redis
from tests.support.stacks import ANY_CALLEES, MAIN, assert_stacks


def test_record_report_and_history(tmp_path):
    redis = Redis(tmp_path)
    with private_daemon(tmp_path / "ours", **ALWAYS_ON) as daemon, running(*redis.server) as server:
        wait_until(lambda: run(*redis.client, "ping", check=False).returncode == 0, "Redis answers")
        with running(*redis.load, "-l", stdout=subprocess.DEVNULL):
            flags = ["-p", server.pid, "--interval", "1ms", "--duration", "2s"]
            recording = record(tmp_path / "recording", *daemon.flags, *flags)
            history = daemon.wait_for_history(30, "--comm", "redis-server", "--since", "5m")

    serving = f"{MAIN};aeMain{ANY_CALLEES}"
    assert_stacks(folded(recording), "processCommand", serving, at_least=30)
    functions = report(recording)
    assert functions.meta["lost"] == 0
    assert functions.meta["truncated"] <= 0.005 * functions.meta["samples"]

    # Of the code that ran, only libc has its debug files installed.
    lines = report(recording, "--by", "line", "--module", "libc.so.6")
    assert any(row["line"] and row["file"].endswith((".c", ".S")) for row in lines.rows)

    assert history.sum("total", function="aeMain") >= 0.5 * history.sum("self")
