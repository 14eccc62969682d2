"""What sampling takes from the machine: for each sample, and as a slowdown.

The targets read the clock in a loop, and so see each interrupt as a gap. CPU time is the
difference between a long run and a short one, which leaves out the start-up.
"""

import functools
import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from tests.bench.measure import Figure, in_turn, measure, ratio, scratch_folder
from tests.bench.profilers import MILLISECOND, Profiler, hotline, perf
from tests.bench.verdicts import Verdict
from tests.support.paths import PROGRAMS
from tests.support.processes import Command
from tests.support.programs import compile_program

SHORT = 300  # Lengths are about that many milliseconds of work.
INTERPRETER: Command = ["/usr/bin/python3", PROGRAMS / "interpreter_gaps.py"]


@dataclass(frozen=True)
class Spent:
    """Nanoseconds of CPU time."""

    gaps: float  # A part of the target's.
    target: float
    profiler: float

    @property
    def microseconds_a_sample(self) -> float:
        return (self.gaps + self.profiler) / (self.target / MILLISECOND) / 1000

    @property
    def total(self) -> float:
        return self.target + self.profiler

    @property
    def total_for_useful(self) -> float:
        """Unlike `total`, it does not change with the speed that the machine has at the moment."""
        return self.total / (self.target - self.gaps)


def spend(profiler: Profiler | None, target: Command, length: int) -> Spent:
    def once(milliseconds: int) -> list[float]:
        command = [*target, milliseconds]
        usage = profiler.record(command).own if profiler else measure(*command)
        return [*map(float, usage.output.split()), usage.cpu_seconds * 1e9 if profiler else 0]

    # After a pause a profiler starts more slowly, and the short run alone must not pay for that.
    once(SHORT)
    return Spent(*(long - short for short, long in zip(once(SHORT), once(SHORT + length))))


def rounds_of(
    rounds: int, length: int, target: Command, *profilers: Profiler | None
) -> list[list[Spent]]:
    return in_turn(rounds, *(functools.partial(spend, each, target, length) for each in profilers))


def gaps_a_sample(profiler: Profiler, target: Command) -> float:
    gaps, cpu = map(float, profiler.record([*target, SHORT]).own.output.split())
    return Spent(gaps, cpu, 0).microseconds_a_sample


def cost_of_a_sample(name: str, target: Command) -> Iterator[Verdict]:
    with perf(0) as bare, hotline() as ours, perf() as peer:
        profilers = bare, ours, peer
        # The interrupt's own cost drifts by more than the profilers differ, so gaps are compared
        # in many brief runs. perf's start-up varies too, which only a long run drowns.
        brief_runs = (functools.partial(gaps_a_sample, each, target) for each in profilers)
        floor, *gaps = in_turn(31, *brief_runs)
        floor_cpu, *cpu = (
            statistics.median(Spent(0, s.target, s.profiler).microseconds_a_sample for s in column)
            for column in rounds_of(3, 6000, target, *profilers)
        )
    in_interrupt = [Figure.of([a - b for a, b in zip(column, floor)]) for column in gaps]
    outside = [microseconds - floor_cpu for microseconds in cpu]
    our_cost, peer_cost = (gap.median + own for gap, own in zip(in_interrupt, outside))
    yield Verdict(f"Bare interrupt, {name}", "", Figure.of(floor).format(unit=" µs"))
    our_gap, peer_gap = (gap.format(unit=" µs") for gap in in_interrupt)
    yield Verdict("  more in the interrupt", our_gap, peer_gap)
    yield Verdict("  more in the profiler", f"{outside[0]:.2f} µs", f"{outside[1]:.2f} µs")
    yield Verdict(
        f"Cost of a sample above it, {name}", f"{our_cost:.2f} µs", f"{peer_cost:.2f} µs",
        f"{our_cost / peer_cost:.2f}", "at most 1/3", our_cost <= peer_cost / 3,
    )


def cost_in_a_loop() -> Iterator[Verdict]:
    with scratch_folder() as folder:
        loop = compile_program("clock_gaps.c", folder / "clock_gaps")
        yield from cost_of_a_sample("a loop 30 frames deep", [loop])


def cost_in_python() -> Iterator[Verdict]:
    return cost_of_a_sample("python3", INTERPRETER)


def slowdown() -> Iterator[Verdict]:
    with hotline() as ours, perf(0) as bare:
        columns = rounds_of(11, 2000, INTERPRETER, None, ours, bare)
    for name, key in (("CPU time", "total"), ("gaps", "total_for_useful")):
        alone, *profiled = ([getattr(spent, key) for spent in column] for column in columns)
        our_percent, bare_percent = (ratio(column, alone).as_percent_more() for column in profiled)
        above = our_percent.median - bare_percent.median
        # Five per cent is within reach only where the bare interrupt leaves the one point.
        is_low = our_percent.median < 5 or bare_percent.median >= 4
        yield Verdict(
            f"Slowdown of python3 at 1 ms, by {name}",
            our_percent.format(".1f", " %"), f"no stacks: {bare_percent.format('.1f', ' %')}",
            f"{above:+.1f} points", "at most +1, and under 5 %", above <= 1 and is_low,
        )
