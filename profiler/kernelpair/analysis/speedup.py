"""Estimates speedups from medians, with confidence intervals and a significance test.

Intervals use sectioning: the rounds are split into contiguous sections, and the variance of the sections'
estimates gives the error of the overall estimate. Adjacent samples share clock rates and temperature, so an
interval that assumed independent samples would be too narrow.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from itertools import pairwise
from statistics import fmean, median, quantiles

from kernelpair.model.timing import Metric

PERCENTILE_RANKS = (5, 25, 50, 75, 95)
SECTION_COUNT = 8
STUDENT_T = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365)
"""The 97.5% quantiles of Student's t-distribution, starting at one degree of freedom."""
# Two copies of one program differ by up to these margins, due to the addresses of their code and data.
RELATIVE_MARGINS = {Metric.GPU: 0.01, Metric.WARM: 0.01, Metric.CALL: 0.03}
ABSOLUTE_MARGIN_US = 0.05
# The corresponding margins between different processes.
CROSS_RUN_RELATIVE_MARGINS = {Metric.GPU: 0.03, Metric.WARM: 0.03, Metric.CALL: 0.15}
CROSS_RUN_ABSOLUTE_MARGIN_US = 0.3


class Conclusion(StrEnum):
    FASTER = "faster"
    SLOWER = "slower"
    SAME = "same"
    UNDECIDED = "undecided"


@dataclass(frozen=True)
class Speedup:
    reference_us: float | None
    """None if the kernel was timed without a reference."""
    kernel_us: float
    ratio: float | None = None
    """The reference's median divided by the kernel's. None if either median is zero."""
    interval: tuple[float, float] | None = None
    """The ratio's 95% confidence interval."""
    conclusion: Conclusion = Conclusion.UNDECIDED


@lru_cache(maxsize=256)
def estimate_speedup(
    reference: tuple[float, ...], kernel: tuple[float, ...], metric: Metric, *, is_cross_run: bool = False
) -> Speedup:
    """Compare two series of times. `is_cross_run` selects the wider margins for series from separate runs."""
    reference_us, kernel_us = median(reference) if reference else None, median(kernel)
    if not (reference_us and kernel_us):
        return Speedup(reference_us, kernel_us)
    ratio = reference_us / kernel_us
    half_width = _compute_half_width(reference, kernel)
    if math.isinf(half_width):
        return Speedup(reference_us, kernel_us, ratio)
    margin = max(RELATIVE_MARGINS[metric], ABSOLUTE_MARGIN_US / max(reference_us, kernel_us))
    interval = ratio / math.exp(half_width), ratio * math.exp(half_width)
    conclusion = _classify_ratio(math.log(ratio), half_width, margin)
    if is_cross_run and conclusion is not Conclusion.SAME:
        margin = max(
            CROSS_RUN_RELATIVE_MARGINS[metric], CROSS_RUN_ABSOLUTE_MARGIN_US / max(reference_us, kernel_us)
        )
        cross_run_conclusion = _classify_ratio(math.log(ratio), half_width, margin)
        conclusion = Conclusion.UNDECIDED if cross_run_conclusion is Conclusion.SAME else cross_run_conclusion
    return Speedup(reference_us, kernel_us, ratio, interval, conclusion)


def compute_relative_error(times_us: Sequence[float]) -> float:
    """Return the half-width of the median's 95% confidence interval, relative to the median."""
    return _compute_half_width(times_us, [1.0] * len(times_us)) if any(times_us) else 0


def compute_percentiles(times_us: Sequence[float]) -> dict[int, float]:
    cut_points = quantiles(times_us, n=20, method="inclusive") if len(times_us) > 1 else [times_us[0]] * 19
    return {percent: cut_points[percent // 5 - 1] for percent in PERCENTILE_RANKS}


def _classify_ratio(log_ratio: float, half_width: float, margin: float) -> Conclusion:
    # A 95% interval is wrong in 1 of 20 tests, and sequential sampling tests a close result many times. If
    # `half_width` exceeds `margin`, the interval must therefore exclude 1 by its own half-width.
    if abs(log_ratio) - half_width > max(margin, half_width):
        return Conclusion.FASTER if log_ratio > 0 else Conclusion.SLOWER
    return Conclusion.SAME if abs(log_ratio) + half_width <= 2 * margin else Conclusion.UNDECIDED


def _compute_half_width(numerator: Sequence[float], denominator: Sequence[float]) -> float:
    """Return the half-width of the 95% interval of log(median(`numerator`) / median(`denominator`))."""
    round_count = min(len(numerator), len(denominator))
    section_count = min(SECTION_COUNT, round_count)
    if section_count < 2:
        return math.inf
    edges = [round_count * index // section_count for index in range(section_count + 1)]
    medians = [
        (median(numerator[start:end]), median(denominator[start:end]))
        for start, end in ((0, round_count), *pairwise(edges))
    ]
    if not all(map(all, medians)):
        return math.inf
    overall, *sections = (math.log(top / bottom) for top, bottom in medians)
    mean = fmean(sections)
    standard_error = math.sqrt(
        sum((section - mean) ** 2 for section in sections) / (section_count * (section_count - 1))
    )
    # If times are bimodal, the two overall medians can fall in different modes while all sections agree.
    return abs(overall - mean) + STUDENT_T[section_count - 2] * standard_error
