"""Medians and speedups of a result's timing samples."""

from dataclasses import dataclass
from statistics import median

from kernelpair.analysis.speedup import Speedup, estimate_speedup
from kernelpair.model.result import Result
from kernelpair.model.timing import Contender, Metric, Series, SideTiming


@dataclass(frozen=True)
class CallTimeSplit:
    """The components of the wall time per call, for back-to-back calls."""

    kernels_us: float
    copies_us: float
    gaps_us: float


def get_side_timing(result: Result, side: Contender) -> SideTiming | None:
    return result.timing.get_side_timing(side) if result.timing else None


def get_series(result: Result, side: Contender, metric: Metric) -> Series | None:
    timing = get_side_timing(result, side)
    return timing.get_series(metric) if timing else None


def get_median_us(result: Result, side: Contender, metric: Metric) -> float | None:
    return median(series.times_us) if (series := get_series(result, side, metric)) else None


def compute_speedup_over(result: Result, other: Contender, metric: Metric) -> Speedup | None:
    """Return the kernel's speedup over `other`. `REFERENCE_GRAPH` is compared with `KERNEL_GRAPH`."""
    kernel_variant = Contender.KERNEL_GRAPH if other is Contender.REFERENCE_GRAPH else Contender.KERNEL
    kernel, baseline = get_series(result, kernel_variant, metric), get_series(result, other, metric)
    if kernel is None or (baseline is None and other is not Contender.REFERENCE):
        return None
    return estimate_speedup(baseline.times_us if baseline else (), kernel.times_us, metric)


def compute_gpu_speedup(result: Result) -> Speedup | None:
    return compute_speedup_over(result, Contender.REFERENCE, Metric.GPU)


def compute_call_speedup(result: Result) -> Speedup | None:
    return compute_speedup_over(result, Contender.REFERENCE, Metric.CALL)


def split_call_time(timing: SideTiming) -> CallTimeSplit | None:
    if not (timing.warm and timing.call) or timing.warm_copies_us is None:
        return None
    busy_us = median(timing.warm.times_us)
    copies_us = min(busy_us, timing.warm_copies_us)
    return CallTimeSplit(busy_us - copies_us, copies_us, max(0, median(timing.call.times_us) - busy_us))


def count_throttled_rounds(result: Result) -> int:
    all_series = (get_series(result, Contender.KERNEL, metric) for metric in (Metric.GPU, Metric.CALL))
    return sum(len(each.throttled) for each in all_series if each)
