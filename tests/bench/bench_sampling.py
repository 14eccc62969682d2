"""Sampling beside perf: ./dev bench sampling [PART]..., with the parts named at the end."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

from tests.bench import workloads
from tests.bench.measure import Figure, in_turn, measure, scratch_folder
from tests.bench.profilers import Profiler, hotline, perf
from tests.bench.sample_cost import cost_in_a_loop, cost_in_python, slowdown
from tests.bench.verdicts import Verdict, at_most, run_benchmarks
from tests.bench.workloads import Workload
from tests.support.cli import Stack

TEN_KILOHERTZ_NS = 100_000

# How a stack that reaches its entry begins. The entry of a stripped program has no name, but what
# it calls has; and the dynamic loader's entry is the root of a process that is starting. perf often
# ends in main's caller, which is let pass. A stack that Hotline cut begins with a bracket.
ENTRY = r"_start|_dl_start_user|\w*clone3?|__libc_start_call_main"
ROOT = re.compile(rf"({ENTRY})(;|$)|[^;\[]+;(__libc_start_main|_dl_start\b|_dl_init\b)")


def percent_whole(stacks: Counter[Stack]) -> float:
    """Judged by the frames alone, and alike for both: neither profiler is taken at its word."""
    counts: Counter[bool] = Counter()
    for stack, samples in stacks.items():
        user = ";".join(frame for frame in stack if not frame.endswith("_[k]"))
        kernel = ";".join(frame for frame in stack if frame.endswith("_[k]"))
        has_none_to_give = "sys_execve" in kernel or ("do_exit" in kernel and not ROOT.match(user))
        if not has_none_to_give:
            counts[bool(ROOT.match(user))] += samples
    return 100 * counts[True] / counts.total()


def whole_stacks() -> Iterator[Verdict]:
    def measure_whole(profiler: Profiler, work: Workload) -> float:
        profiler.record(work.command)
        return percent_whole(profiler.stacks(work.comm))

    with scratch_folder() as folder, hotline() as ours, perf() as small, perf(65528) as large:
        for work in (
            workloads.python(), workloads.compiler(folder), workloads.sqlite(),
            workloads.redis(folder), workloads.brief_compilations(folder),
        ):
            whole, with_small, with_large = (measure_whole(p, work) for p in (ours, small, large))
            yield Verdict(
                f"Whole stacks, {work.name}", f"{whole:.2f} %",
                f"8 KiB: {with_small:.1f} %, 64 KiB: {with_large:.1f} %",
                "", "at least 99.5 %", whole >= 99.5,
            )


def lost_samples() -> Iterator[Verdict]:
    def percent_lost(profiler: Profiler, work: Workload) -> tuple[float, float]:
        """By the profiler's own count, and by the CPU time that its samples do not cover."""
        cpu_ns = profiler.record(work.command, TEN_KILOHERTZ_NS).target_cpu_seconds * 1e9
        kept, lost = profiler.samples_kept_and_lost()
        return 100 * lost / (kept + lost), 100 * kept * TEN_KILOHERTZ_NS / cpu_ns

    with scratch_folder() as folder, hotline() as ours, perf() as peer:
        for work in (workloads.compiler(folder), workloads.brief_compilations(folder)):
            results = in_turn(3, *(functools.partial(percent_lost, p, work) for p in (ours, peer)))
            (our_loss, our_cover), (peer_loss, peer_cover) = (
                map(Figure.of, zip(*column)) for column in results
            )
            yield Verdict(
                f"Samples lost at 10 kHz, {work.name}", our_loss.format(".3f", " %"),
                peer_loss.format(".3f", " %"), "", "under 0.02 %", our_loss.median < 0.02,
            )
            yield Verdict(
                f"CPU time that the samples cover, {work.name}",
                our_cover.format(".1f", " %"), peer_cover.format(".1f", " %"),
            )


def disk() -> Iterator[Verdict]:
    def bytes_a_sample(profiler: Profiler, work: Workload) -> float:
        profiler.record(work.command)
        return profiler.disk_bytes() / profiler.samples_kept_and_lost()[0]

    with scratch_folder() as folder, hotline() as ours, perf() as peer:
        # Of the two, only this Python has lines and inlined frames to store.
        for work in (workloads.compiler(folder), workloads.python("python3.11d")):
            sizes = in_turn(3, *(functools.partial(bytes_a_sample, p, work) for p in (ours, peer)))
            yield at_most(10, f"Disk for a sample, {work.name}", sizes[0], sizes[1], unit=" B")


def time_to_report() -> Iterator[Verdict]:
    def seconds_and_megabytes(
        start: Callable[[], AbstractContextManager[Profiler]]
    ) -> tuple[float, float]:
        # Memory is the peak of recording and reporting, as Hotline reads DWARF while it records.
        with start() as profiler:
            run = profiler.record(workloads.python("python3.11d").command, memory=True)
            reporting = measure(*profiler.reporter(), group=profiler.group, memory=True)
        if "gcmodule.c" not in reporting.output:
            raise RuntimeError(f"the report has no lines:\n{reporting.output[:2000]}")
        peak_bytes = max(run.own.peak_bytes, reporting.peak_bytes)
        return run.seconds_after_exit + reporting.wall_seconds, peak_bytes / 1e6

    results = in_turn(3, *(functools.partial(seconds_and_megabytes, p) for p in (hotline, perf)))
    (our_time, our_memory), (peer_time, peer_memory) = (zip(*column) for column in results)
    yield at_most(10, "From exit to report, python3.11d, cold", our_time, peer_time, unit=" s")
    yield at_most(3, "Peak memory for it", our_memory, peer_memory, unit=" MB")


if __name__ == "__main__":
    raise SystemExit(run_benchmarks({
        "stacks": whole_stacks, "cost": cost_in_a_loop, "cost-python": cost_in_python,
        "slowdown": slowdown, "lost": lost_samples, "disk": disk, "report": time_to_report,
    }))
