"""Computes the GPU time of each call and each kernel from CUPTI activity records."""

import math
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from kernelpair.model.measurements import Kernel
from kernelpair.model.timing import Contender, Span

# A thread is allocated at least this many registers, and CUPTI reports the allocated count.
MIN_REGISTERS_PER_THREAD = 16
MAX_SPAN_COUNT = 2000


@dataclass(frozen=True)
class LaunchConfig:
    grid: tuple[int, int, int]
    threads_per_block: int
    registers_per_thread: int
    shared_bytes: int


@dataclass(frozen=True)
class Activity:
    """A kernel, copy or memset on the GPU. `shape` is set only for kernels."""

    name: str
    correlation_id: int
    start_ns: int
    end_ns: int
    shape: LaunchConfig | None = None
    stream: int = 0


Call = list[Activity]


def split_calls(activities: Iterable[Activity], marker: str) -> list[Call]:
    """Return the activities launched between each `marker` kernel and the next.

    Correlation ids follow launch order across all streams, and do not depend on clocks.
    """
    calls: list[Call] = []
    for activity in sorted(activities, key=lambda activity: activity.correlation_id):
        if activity.name == marker:
            calls.append([])
        elif calls:
            calls[-1].append(activity)
    return calls


def compute_busy_us(call: Call) -> float:
    """Return the length of the union of the activities' intervals: overlaps count once, gaps are excluded."""
    busy_ns, covered_until_ns = 0.0, -math.inf
    for activity in sorted(call, key=lambda activity: activity.start_ns):
        busy_ns += max(0, activity.end_ns - max(activity.start_ns, covered_until_ns))
        covered_until_ns = max(covered_until_ns, activity.end_ns)
    return busy_ns / 1000


def compute_copies_us(calls: Iterable[Call]) -> float:
    """Return the median time per call in which the GPU is busy and no kernel is running."""
    return statistics.median(
        compute_busy_us(call) - compute_busy_us([activity for activity in call if activity.shape])
        for call in calls
    )


def build_timeline(calls: Sequence[Call]) -> tuple[Span, ...]:
    """Return the first `MAX_SPAN_COUNT` spans of the call with the median end-to-end duration."""
    call = sorted(_select_median_call(calls), key=lambda activity: activity.start_ns)[:MAX_SPAN_COUNT]
    return tuple(
        Span(
            activity.name,
            (activity.start_ns - call[0].start_ns) / 1000,
            (activity.end_ns - activity.start_ns) / 1000,
            activity.stream,
            not activity.shape,
        )
        for activity in call
    )


def _select_median_call(calls: Sequence[Call]) -> Call:
    def compute_duration_ns(call: Call) -> int:
        return (
            max(activity.end_ns for activity in call) - min(activity.start_ns for activity in call)
            if call
            else 0
        )

    return sorted(calls, key=compute_duration_ns)[len(calls) // 2]


def summarize_kernels(side: Contender, calls: Sequence[Call], compiled: Sequence[Kernel]) -> list[Kernel]:
    """Return the kernels of the median call, merged with the matching compiler metadata in `compiled`."""
    times_ns = [Counter[tuple[str, LaunchConfig | None]]() for _ in calls]
    for call, time_ns in zip(calls, times_ns, strict=True):
        for activity in call:
            time_ns[activity.name, activity.shape] += activity.end_ns - activity.start_ns
    compiled_by_key = {
        (each.name, each.grid, max(each.registers_per_thread, MIN_REGISTERS_PER_THREAD)): each
        for each in compiled
        if each.side.side is side.side
    }
    launched = [(activity.name, activity.shape) for activity in _select_median_call(calls) if activity.shape]
    first_indices = {key: index for index, key in reversed(list(enumerate(launched)))}
    kernels = []
    for (name, shape), launch_count in Counter(launched).items():
        kernel = compiled_by_key.get(
            (name, shape.grid, shape.registers_per_thread), Kernel(side, name, **vars(shape))
        )
        time_us = statistics.median(time_ns[name, shape] for time_ns in times_ns) / 1000
        kernel = replace(kernel, **vars(shape), side=side, launches=launch_count, gpu_time_us=time_us)
        kernels.append(replace(kernel, first_launch_index=first_indices[name, shape]))
    return kernels
