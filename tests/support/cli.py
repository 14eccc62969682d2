"""The hotline command, with its output parsed."""

import json
import re
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.support.paths import HOTLINE
from tests.support.processes import Argument, Command, run

Row = dict[str, Any]
Stack = tuple[str, ...]  # From the outermost frame.


@dataclass(frozen=True)
class Report:
    meta: Row
    rows: list[Row]

    def matching(self, **columns: object) -> list[Row]:
        return [row for row in self.rows if columns.items() <= row.items()]

    def sum(self, column: str, **columns: object) -> float:
        """A column's sum over the rows that have the given values."""
        return float(sum(row[column] for row in self.matching(**columns)))

    def share(self, **columns: object) -> float:
        """The part of all self cost that the rows with the given values have."""
        return self.sum("self", **columns) / self.sum("self")


def hotline(*arguments: Argument, **options: Any) -> subprocess.CompletedProcess[str]:
    """Runs hotline. It must succeed, unless check=False."""
    return run(HOTLINE, *arguments, **options)


def record(output: Path, *flags: Argument, command: Command = (), **options: Any) -> Path:
    """Records `command`, or the target that the flags name, and returns `output`."""
    hotline("record", "-o", output, *flags, *(["--", *command] if command else []), **options)
    return output


def parse_report(text: str) -> Report:
    document = json.loads(text)
    return Report(document["meta"], document["rows"])


def view(*arguments: Argument, **options: Any) -> Report:
    """The result of any subcommand that takes --format json."""
    return parse_report(hotline(*arguments, "--format", "json", **options).stdout)


def report(*arguments: Argument, **options: Any) -> Report:
    return view("report", *arguments, **options)


def report_if_any(*arguments: Argument) -> Report | None:
    """For polling a source that may have nothing to report yet."""
    result = hotline("report", *arguments, "--format", "json", check=False)
    return parse_report(result.stdout) if result.returncode == 0 else None


def parse_folded(text: str) -> Counter[Stack]:
    stacks: Counter[Stack] = Counter()
    for line in text.splitlines():
        frames, _, samples = line.rpartition(" ")
        stacks[tuple(frames.split(";"))] += int(samples)
    return stacks


def folded(*arguments: Argument, **options: Any) -> Counter[Stack]:
    """The number of samples of each stack."""
    return parse_folded(hotline("export", *arguments, "--format", "folded", **options).stdout)


def assert_clear_error(result: subprocess.CompletedProcess[str], *patterns: str) -> None:
    """It failed without crashing, and its last line has all the patterns, in any case."""
    assert 0 < result.returncode < 128, f"status {result.returncode}: {result.stderr}"
    assert result.stdout == "", result.stdout
    line = result.stderr.strip().rpartition("\n")[2]
    for pattern in patterns:
        assert re.search(pattern, line, re.IGNORECASE), f"no {pattern} in: {result.stderr}"
