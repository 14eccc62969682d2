"""Debug information that is not in the program itself, and the cache of names."""

import contextlib
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.cli import hotline
from tests.support.names import (
    CXX_CHAINS,
    CXX_SYMBOLS,
    build_cxx,
    build_id_of,
    build_id_path,
    chains,
    copy_program,
    strip_into,
)
from tests.support.processes import run


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return build_cxx(tmp_path_factory.mktemp("original") / "app")


@pytest.fixture(scope="module")
def other_build(tmp_path_factory):
    return build_cxx(tmp_path_factory.mktemp("other") / "app", "-O1")


@pytest.fixture
def app(original, tmp_path):
    return copy_program(original, tmp_path / "bin")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/hotline/names"


def is_nameless(found):
    return all(len(chain) == 1 and chain[0][0].startswith("app+0x") for chain in found.values())


def test_build_id_file(app, tmp_path):
    strip_into(app, build_id_path(tmp_path / "debug", app), "--compress-debug-sections")
    assert chains(app, "--debug-dir", tmp_path, "--debug-dir", tmp_path / "debug") == CXX_CHAINS


def test_build_id_file_of_another_build_is_refused(app, other_build, tmp_path):
    debug_file = build_id_path(tmp_path / "debug", app)
    strip_into(app, debug_file)
    shutil.copy(other_build, debug_file)
    assert is_nameless(chains(app, "--debug-dir", tmp_path / "debug", problem="another build"))


def test_unstripped_copy_in_a_debug_dir(app, original):
    run("strip", app)
    assert chains(app, "--debug-dir", original.parent) == CXX_CHAINS


@pytest.mark.parametrize("folder", ["bin", "bin/.debug", "debug"])
def test_debuglink(tmp_path, folder):
    (tmp_path / "bin").mkdir()
    (tmp_path / "debug").mkdir()
    app = build_cxx(tmp_path / "bin/app", "-Wl,--build-id=none")
    debug_file = tmp_path / folder / "app.dbg"
    strip_into(app, debug_file)
    run("objcopy", f"--add-gnu-debuglink={debug_file}", app)
    assert chains(app, "--debug-dir", tmp_path / "debug") == CXX_CHAINS

    with debug_file.open("ab") as file:
        file.write(b"changes the checksum")
    assert is_nameless(chains(app, "--debug-dir", tmp_path / "debug", problem="another build"))


def test_mini_debug_info(app, tmp_path):
    mini = tmp_path / "mini"
    strip_into(app, mini)
    run("strip", "--strip-debug", mini)
    run("xz", mini)
    run("objcopy", f"--add-section=.gnu_debugdata={mini}.xz", app)
    assert chains(app, problem="no debug information") == CXX_SYMBOLS


@pytest.mark.parametrize("flags", [[], ["--relative"], ["--dwarf-5"]])
def test_dwz(app, tmp_path, flags):
    common = tmp_path / "common.debug"
    run("dwz", *flags, "-m", common, app, copy_program(app, tmp_path / "twin"))
    assert chains(app) == CXX_CHAINS

    (tmp_path / "debug").mkdir()
    common.rename(tmp_path / "debug/common.debug")
    without = chains(app, problem="dwz")
    for label, chain in CXX_CHAINS.items():
        assert [frame[1:] for frame in without[label]] == [frame[1:] for frame in chain]
        assert without[label][-1] == chain[-1]
    assert chains(app, "--debug-dir", tmp_path / "debug") == CXX_CHAINS


@pytest.mark.parametrize(
    "compiler, version, packer",
    [("g++", 4, "dwp"), ("clang++-19", 4, "llvm-dwp-19"), ("clang++-19", 5, "llvm-dwp-19")],
)
def test_dwp(tmp_path, compiler, version, packer):
    app = build_cxx(tmp_path / "app", "-gsplit-dwarf", f"-gdwarf-{version}", compiler=compiler)
    parts = list(tmp_path.glob("*.dwo"))
    assert len(parts) == 2
    run(packer, "-o", tmp_path / "app.dwp", *parts)
    for part in parts:
        part.unlink()
    assert chains(app) == CXX_CHAINS


def test_missing_and_stale_dwo_files_leave_symbols_and_lines(tmp_path):
    app = build_cxx(tmp_path / "app", "-gsplit-dwarf")
    first, second = sorted(tmp_path.glob("*.dwo"))
    (tmp_path / "debug").mkdir()
    shutil.copy(first, tmp_path / "debug")
    shutil.copy(second, tmp_path / "debug")
    second.replace(first)
    assert chains(app, problem=r"\.dwo is missing") == {
        label: [(chain[-1][0], *chain[0][1:])] for label, chain in CXX_CHAINS.items()
    }
    assert chains(app, "--debug-dir", tmp_path / "debug") == CXX_CHAINS


@contextlib.contextmanager
def debuginfod_server(files, stall=False):
    """Serves `files` by build ID. Gives the environment that points to it, and its requests."""
    requests = []
    finished = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            if stall:
                finished.wait()
            elif file := files.get(self.path.split("/")[2]):
                self.send_response(200)
                self.send_header("Content-Length", str(file.stat().st_size))
                self.end_headers()
                self.wfile.write(file.read_bytes())
            else:
                self.send_error(404)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield os.environ | {"DEBUGINFOD_URLS": url, "no_proxy": "127.0.0.1"}, requests
        finally:
            finished.set()
            server.shutdown()


def test_debuginfod_is_asked_only_on_request(app, original):
    run("strip", app)
    with debuginfod_server({build_id_of(app): original}) as (env, requests):
        assert is_nameless(chains(app, problem="stripped", env=env))
        assert requests == []
        assert chains(app, "--debuginfod", env=env) == CXX_CHAINS
        assert requests == [f"/buildid/{build_id_of(app)}/debuginfo"]


def test_debuginfod_file_of_another_build_is_refused(app, other_build):
    run("strip", app)
    with debuginfod_server({build_id_of(app): other_build}) as (env, _):
        assert is_nameless(chains(app, "--debuginfod", problem="another build", env=env))


def test_debuginfod_has_a_deadline(app):
    run("strip", app)
    with debuginfod_server({}, stall=True) as (env, _):
        flags = ["--debuginfod", "--debuginfod-timeout", "100ms"]
        result = hotline("symbolize", app, *flags, input="0x1000", env=env)
    assert "gave up on debuginfod after 100ms" in result.stderr


def test_debuginfod_without_a_server(app):
    env = os.environ | {"DEBUGINFOD_URLS": ""}
    result = hotline("symbolize", app, "--debuginfod", input="", env=env, check=False)
    assert result.returncode == 1 and "DEBUGINFOD_URLS" in result.stderr


def test_a_debug_file_installed_later_beats_the_cache(app, tmp_path):
    strip_into(app, tmp_path / "waiting")
    debug_file = build_id_path(tmp_path / "debug", app)
    debug_file.parent.mkdir(parents=True)
    for _ in range(2):
        assert is_nameless(chains(app, "--debug-dir", tmp_path / "debug", problem="stripped"))
    (tmp_path / "waiting").rename(debug_file)
    assert chains(app, "--debug-dir", tmp_path / "debug") == CXX_CHAINS


def test_a_forged_build_id_does_not_name_another_file(app, tmp_path):
    forged = copy_program(app, tmp_path / "forged")
    forged.write_bytes(app.read_bytes().replace(b"3app5outer", b"3app5wrong"))
    shutil.copystat(app, forged)
    assert chains(forged)["chain"][-1][0] == "app::wrong"
    assert chains(app) == CXX_CHAINS


def test_cache_is_shared_and_survives_damage(app, cache):
    assert chains(app, "--no-cache") == CXX_CHAINS
    assert not cache.exists()
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(chains, [app] * 4)) == [CXX_CHAINS] * 4
    (file,) = cache.iterdir()
    whole = file.read_bytes()
    assert chains(app) == CXX_CHAINS
    assert file.read_bytes() == whole
    for damaged in whole[:100], whole.replace(b"app::outer", b"app::wrong"):
        file.write_bytes(damaged)
        assert chains(app) == CXX_CHAINS
        assert b"app::outer" in file.read_bytes()
