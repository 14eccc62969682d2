"""What holds for every test that pytest runs."""

from tests.support.processes import require_own_pid_namespace


def pytest_sessionstart() -> None:
    require_own_pid_namespace()
