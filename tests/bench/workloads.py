"""Real programs, as Debian ships them, each busy for a few seconds."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from tests.support.paths import PROGRAMS, ROOT
from tests.support.processes import Command, words
from tests.support.redis import Redis

QUERIES = """
    CREATE TABLE items AS
      WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT 800000)
      SELECT n, printf('item %d', n * 7919 % 100003) AS name FROM numbers;
    CREATE INDEX by_name ON items(name);
    SELECT count(*), sum(a.n) FROM items a JOIN items b ON a.name = b.name;
"""


@dataclass(frozen=True)
class Workload:
    name: str
    command: Command
    comm: str = ""  # The processes that are judged, where the command also runs their clients.


def python(program: str = "/usr/bin/python3", rounds: int = 60) -> Workload:
    return Workload(Path(program).name, [program, PROGRAMS / "interpreter_work.py", rounds])


def compiler(folder: Path) -> Workload:
    source = folder / "templates.cc"
    source.write_text('#include <regex>\nbool Matches(char* text) { return std::regex_match('
                      'text, std::regex("a+")); }\n')
    return Workload("g++", ["g++", "-O2", "-c", source, "-o", "/dev/null"])


def sqlite() -> Workload:
    return Workload("sqlite3", ["sqlite3", ":memory:", QUERIES])


def redis(folder: Path) -> Workload:
    commands = Redis(folder)
    server, client, load = (
        shlex.join(words(command)) for command in (commands.server, commands.client, commands.load)
    )
    script = f"{server} & until {client} ping; do :; done; {load} -n 500000; {client} shutdown"
    return Workload("redis", ["sh", "-c", script], comm="redis-server")


def brief_compilations(folder: Path) -> Workload:
    makefile = folder / "Makefile"
    makefile.write_text(
        "all: $(addsuffix .o,$(shell seq 100))\n"
        f"%.o: ; gcc -O2 -I{ROOT} -c {PROGRAMS}/chain.c -o /dev/null\n"
    )
    return Workload("make -j2", ["make", "-sr", "-j2", "-C", folder])
