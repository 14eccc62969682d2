"""What clock_gaps.c does, in a real interpreter and between small pieces of varied work.

The argument is the number of rounds, each about a millisecond. It prints the nanoseconds in gaps,
and those of its CPU time.
"""

import json
import re
import sys
import time
from collections.abc import Callable

# A piece takes well under the shortest gap. A longer pause means that another process ran.
SHORTEST_GAP_NS = 6_000
LONGEST_GAP_NS = 500_000

NUMBER = re.compile(r"[a-z]+ (\d+)")
PIECES: list[Callable[[int], object]] = [
    lambda n: json.loads('{"id": [1, 2]}'),
    lambda n: NUMBER.match(f"item {n}"),
    lambda n: sorted((n, 3, -n, 7), key=abs),
    lambda n: repr(n / 7),
    lambda n: "a b c".upper().split(),
    lambda n: {n: n, "key": None}.copy(),
    lambda n: pow(n, 5, 10007),
    lambda n: {1, 2, n} & {2, 3},
]


def watch_clock(rounds: int) -> int:
    gap_ns = 0
    last = time.monotonic_ns()
    for step in range(rounds * 2300):
        PIECES[step % len(PIECES)](step)
        now = time.monotonic_ns()
        if SHORTEST_GAP_NS <= now - last <= LONGEST_GAP_NS:
            gap_ns += now - last
        last = now
    return gap_ns


def descend(depth: int, rounds: int) -> int:
    """A call through sum() and map() takes several native frames, and a plain call none."""
    return sum(map(descend, [depth - 1], [rounds])) if depth else watch_clock(rounds)


print(descend(4, int(sys.argv[1])), time.process_time_ns())
