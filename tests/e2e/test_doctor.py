"""`hotline doctor` says what works, and how to mend what does not."""

import re

from tests.support.cli import hotline
from tests.support.strangers import stranger


def test_a_working_machine(daemon):
    result = hotline("doctor", *daemon.flags)
    for subject in ("BPF", "perf", "kernel", str(daemon.socket)):
        assert subject in result.stdout


def test_a_user_without_privileges_is_told_the_remedy():
    with stranger() as user:
        result = user.hotline("doctor")
    assert re.search("BPF.*(root|CAP_|hotlined)", result.stdout, re.DOTALL), result.stdout
