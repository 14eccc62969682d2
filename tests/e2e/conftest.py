"""Fixtures of the end-to-end tests."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from tests.support.daemon import Daemon, private_daemon
from tests.support.processes import Argument
from tests.support.programs import compile_program


@pytest.fixture(scope="session")
def build(tmp_path_factory: pytest.TempPathFactory) -> Callable[..., Path]:
    """build("split.c", *flags, compiler=...) compiles once for all tests: leave its file alone."""

    @functools.cache
    def build_once(source: str, *flags: Argument, compiler: str = "") -> Path:
        output = tmp_path_factory.mktemp("program") / Path(source).stem
        return compile_program(source, output, *flags, compiler=compiler)

    return build_once


@pytest.fixture
def daemon(tmp_path: Path) -> Iterator[Daemon]:
    """A private daemon that samples only when asked. Commands reach it with *daemon.flags."""
    with private_daemon(tmp_path / "daemon") as started:
        yield started


@pytest.fixture(params=["kernel", "snapshot"])
def unwind(request: pytest.FixtureRequest) -> str:
    """Runs a test once for each unwinder."""
    return str(request.param)
