"""Formats a comparison of two results, and the conditions that limit it."""

from kernelpair.analysis.formatting import format_change, format_ratio
from kernelpair.analysis.regression import Comparison
from kernelpair.analysis.speedup import Speedup
from kernelpair.analysis.timings import compute_speedup_over
from kernelpair.model.result import Result
from kernelpair.model.timing import Contender, Metric
from kernelpair.reporting.timing_text import METRIC_NAMES, format_medians, format_timing_warnings


def format_time_change(speedup: Speedup) -> str:
    """Return text such as `12.0 µs → 10.8 µs (-10%, faster)`."""
    change = f" ({format_change(1 / speedup.ratio)}, {speedup.conclusion})" if speedup.ratio else ""
    return f"{format_medians(speedup)}{change}"


def describe_environment_differences(comparison: Comparison) -> list[str]:
    old, new = comparison.old, comparison.new
    if not (old and new) or comparison.is_interleaved:
        return []
    sentences = []
    if old.device.checked_on != new.device.checked_on:
        sentences.append(f"Different devices: {old.device.checked_on}, then {new.device.checked_on}.")
    for name, old_version in vars(old.versions).items():
        if old_version != (new_version := getattr(new.versions, name)):
            sentences.append(f"Different versions: {name} {old_version}, then {new_version}.")
    return sentences


def describe_caveats(comparison: Comparison) -> list[str]:
    old, new = comparison.old, comparison.new
    if not (old and new):
        return []
    if comparison.is_interleaved:
        return format_timing_warnings(new)
    sentences = describe_environment_differences(comparison)
    if not (old.device.is_gpu and new.device.is_gpu):
        sentences.append("Nothing is timed without a GPU, so only verdicts were compared.")
    elif old.timing and new.timing:
        if old.timing.gpu_timer != new.timing.gpu_timer:
            sentences.append(f"Different timers: {old.timing.gpu_timer}, then {new.timing.gpu_timer}.")
        if old.has_backward != new.has_backward:
            sentences.append("Only one includes the backward pass, so the times were not compared.")
        elif not comparison.has_same_workload:
            sentences.append("The inputs have other shapes or dtypes, so the times were not compared.")
        else:
            sentences.append("Timed in separate runs, so a small difference is not counted.")
    return [
        *sentences,
        *new.untimed_variant_notes,
        *format_timing_warnings(old),
        *format_timing_warnings(new),
    ]


def describe_missed_speedup(result: Result, min_speedup: float, metric: Metric) -> str:
    """Return why `result` does not reach `min_speedup` over its reference, or "" if it does."""
    speedup, name = compute_speedup_over(result, Contender.REFERENCE, metric), METRIC_NAMES[metric]
    if not (speedup and speedup.ratio):
        return f"it has no speedup by {name}, since the kernel or the reference was not timed"
    if speedup.ratio < min_speedup:
        return f"its speedup by {name} is {format_ratio(speedup.ratio)}, under {min_speedup:g}×"
    return ""
