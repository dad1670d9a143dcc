"""Describes the differences between a baseline result (`old`) and a `new` one, one topic per function."""

import difflib
from collections.abc import Callable
from functools import lru_cache
from pathlib import PurePath
from statistics import median
from typing import TypeVar

from kernelpair.analysis import roofline, timings
from kernelpair.analysis.findings import detect_findings
from kernelpair.analysis.formatting import format_bytes, format_duration
from kernelpair.analysis.kernels import (
    count_launches,
    find_main_kernel,
    get_side_kernels,
    shorten_kernel_name,
)
from kernelpair.analysis.occupancy import compute_kernel_occupancy
from kernelpair.analysis.regression import Comparison
from kernelpair.model.measurements import Kernel
from kernelpair.model.pair import Pair, Side, Source
from kernelpair.model.result import Result
from kernelpair.model.timing import Contender
from kernelpair.reporting.comparison_text import describe_caveats, format_time_change
from kernelpair.reporting.timing_text import METRIC_NAMES

T = TypeVar("T")


def describe_time_changes(old: Result, new: Result) -> list[str]:
    comparison = Comparison(old, new)
    speedups = {name: comparison.compute_speedup(timer) for timer, name in METRIC_NAMES.items()}
    return [
        f"{name} {format_time_change(speedup)}" for name, speedup in speedups.items() if speedup
    ] or describe_caveats(comparison)


def describe_finding_changes(old: Result, new: Result) -> list[str]:
    before, after = (dict.fromkeys(each.title for each in detect_findings(result)) for result in (old, new))
    removed = [f"removed: {title}" for title in before if title not in after]
    return removed + [f"added: {title}" for title in after if title not in before]


def describe_occupancy_changes(old: Result, new: Result, kernel: Kernel | None = None) -> list[str]:
    after = kernel or find_main_kernel(new)
    same_name = (each for each in old.kernels if after and (each.side, each.name) == (after.side, after.name))
    before = next(same_name, find_main_kernel(old) if after is find_main_kernel(new) else None)
    if not (before and after):
        return ["the baseline has no such kernel"]
    percents = (
        compute_kernel_occupancy(each_kernel, result.device.model).theoretical_pct
        for each_kernel, result in ((before, old), (after, new))
    )
    return [
        *_describe_change("occupancy", *percents, formatter="{:.0f}%".format),
        *_describe_change("registers", before.registers_per_thread, after.registers_per_thread),
        *_describe_change("threads per block", before.threads_per_block, after.threads_per_block),
        *_describe_change("shared memory", before.shared_bytes, after.shared_bytes, formatter=format_bytes),
        *_describe_change(
            "spills", before.local_bytes_per_thread, after.local_bytes_per_thread, formatter=format_bytes
        ),
    ]


def describe_memory_changes(old: Result, new: Result) -> list[str]:
    before, after = (
        next((use for use in result.memory if use.side is Side.KERNEL), None) for result in (old, new)
    )
    parts = ("peak", "temporaries", "outputs", "weights")
    sizes = {part: [getattr(use, f"{part}_bytes", None) for use in (before, after)] for part in parts}
    return [
        text
        for part, values in sizes.items()
        for text in _describe_change(part, *values, formatter=format_bytes)
    ]


def describe_roofline_changes(old: Result, new: Result) -> list[str]:
    before, after = (roofline.compute_efficiency_pct(each, Contender.KERNEL) for each in (old, new))
    if before is None:
        return ["the baseline was not inspected"]
    return _describe_change("roofline efficiency", before, after, formatter="{:.0f}%".format)


def describe_check_changes(old: Result, new: Result) -> list[str]:
    verdicts = (each.outcome and each.outcome.verdict for each in (old, new))
    errors = (each.probes[0].max_error if each.probes else None for each in (old, new))
    return [
        *_describe_change("verdict", *verdicts),
        *_describe_change("largest error on the provided inputs", *errors, formatter="{:.2g}".format),
    ]


def describe_kernel_changes(old: Result, new: Result) -> list[str]:
    before, after = (
        {
            shorten_kernel_name(each_kernel.name): each_kernel.gpu_time_us
            for each_kernel in get_side_kernels(each, Contender.KERNEL)
        }
        for each in (old, new)
    )
    changes = [f"removed: {name}" for name in before if name not in after]
    for name, time_us in after.items():
        changes += (
            _describe_change(name, before[name], time_us, formatter=format_duration)
            if name in before
            else [f"added: {name}"]
        )
    return changes


def describe_timeline_changes(old: Result, new: Result) -> list[str]:
    sides = (timings.get_side_timing(each, Contender.KERNEL) for each in (old, new))
    gaps = (split.gaps_us if timed and (split := timings.split_call_time(timed)) else None for timed in sides)
    return [
        *_describe_change("launches", *(count_launches(each, Contender.KERNEL) for each in (old, new))),
        *_describe_change("GPU idle time per call", *gaps, formatter=format_duration),
    ]


def describe_gpu_changes(old: Result, new: Result) -> list[str]:
    changes = _describe_change("device", old.device.checked_on, new.device.checked_on)
    for name, counter, unit in (("SM clock", "sm_clock_mhz", "MHz"), ("temperature", "temperature_c", "°C")):
        readings = (
            [value for sample in each.samples if (value := getattr(sample, counter))] for each in (old, new)
        )
        changes += _describe_change(
            name,
            *(median(values) if values else None for values in readings),
            formatter=f"{{:.0f}} {unit}".format,
        )
    return changes


def describe_log_changes(old: Result, new: Result) -> list[str]:
    return [] if old.log == new.log else ["the log differs" if old.log else "the baseline had no log"]


def format_source_diff(old: Pair, new: Pair) -> str:
    """Return a unified diff of the kernel, the reference and the files that they import."""
    source_pairs = {
        (old.get_program(side).source, new.get_program(side).source): None for side in reversed(Side)
    }
    for name in old.helpers | new.helpers:
        before, after = (pair.helpers.get(name, Source(f"{name}.py", "")) for pair in (old, new))
        source_pairs[before, after] = None
    return "".join(format_unified_diff(before, after) for before, after in source_pairs)


@lru_cache(maxsize=16)
def format_unified_diff(before: Source, after: Source) -> str:
    lines = ([f"{line}\n" for line in each.text.removesuffix("\n").split("\n")] for each in (before, after))
    names = f"a/{PurePath(before.path).name}", f"b/{PurePath(after.path).name}"
    return "".join(difflib.unified_diff(next(lines), next(lines), *names))


def _describe_change(
    name: str, before: T | None, after: T | None, *, formatter: Callable[[T], str] = str
) -> list[str]:
    if before is None or after is None or formatter(before) == formatter(after):
        return []
    return [f"{name} {formatter(before)} → {formatter(after)}"]
