"""The order in which a timer samples the variants, and the criteria for stopping."""

from collections.abc import Mapping, Sequence
from statistics import fmean, median
from typing import TypeVar

from kernelpair.analysis.speedup import SECTION_COUNT, Conclusion, compute_relative_error, estimate_speedup
from kernelpair.model.settings import TimingOptions
from kernelpair.model.timing import Contender, Metric

TARGET_RELATIVE_ERROR = {Metric.GPU: 0.001, Metric.CALL: 0.015}
BUDGETS_S = {Metric.GPU: 0.025, Metric.CALL: 0.02}
"""The sampling time for each variant."""
SHORT_BUDGETS_S = {Metric.GPU: 0.01, Metric.CALL: 0.008}
MAX_RELATIVE_ERROR, MAX_ABSOLUTE_ERROR_US = 0.02, 0.2
"""A short budget is extended if a GPU time exceeds both errors, as it could differ from an isolated run's."""
BUDGET_EXTENSION_FACTOR = 4
SLOW_CALL_TIMEOUT_S = 1.0
"""How long sampling of slow calls continues in order to reach one round for each section."""
MIN_ROUND_COUNT, MAX_ROUND_COUNT = 3, 2000
TARGET_SAMPLE_DURATION_S = 0.001
MAX_ESTIMATE_RATIO = 4
"""The maximum ratio between the initial time estimates of two equally fast variants."""

_Side = TypeVar("_Side")


def compute_calls_per_sample(estimates_s: Mapping[Contender, float]) -> dict[Contender, int]:
    """Return the number of calls in each variant's wall-time samples.

    Variants of similar speed get the same count, because the cost of the final synchronization is amortized
    over the calls of a sample.
    """
    similar_estimates_s = {
        side: [
            each
            for each in estimates_s.values()
            if estimate_s / MAX_ESTIMATE_RATIO < each < estimate_s * MAX_ESTIMATE_RATIO
        ]
        for side, estimate_s in estimates_s.items()
    }
    return {
        side: max(1, int(TARGET_SAMPLE_DURATION_S / fmean(each)))
        for side, each in similar_estimates_s.items()
    }


def order_for_round(sides: Sequence[_Side], round_index: int) -> Sequence[_Side]:
    """Return `sides` in forward or reverse order, according to the Thue-Morse sequence.

    Each pair of rounds has both orders, which cancels drift. The sequence is aperiodic, so periodic
    interference, such as the host's timer or the pause between bursts, cannot always affect the same variant.
    """
    return sides[::-1] if round_index.bit_count() % 2 else sides


def get_budget_s(variant_count: int, metric: Metric, options: TimingOptions) -> float:
    return variant_count * (
        options.budget_s or (SHORT_BUDGETS_S if options.uses_short_budget else BUDGETS_S)[metric]
    )


def has_enough_samples(
    times_us: Mapping[Contender, Sequence[float]], metric: Metric, elapsed_s: float, options: TimingOptions
) -> bool:
    round_count = min(map(len, times_us.values()))
    allowed_s = get_budget_s(len(times_us), metric, options)
    if round_count < SECTION_COUNT:
        return round_count >= MIN_ROUND_COUNT and elapsed_s >= max(SLOW_CALL_TIMEOUT_S, allowed_s)
    if round_count >= MAX_ROUND_COUNT or all(
        compute_relative_error(times) <= TARGET_RELATIVE_ERROR[metric] for times in times_us.values()
    ):
        return True
    if options.budget_s is None and elapsed_s >= allowed_s:
        is_imprecise = (
            options.uses_short_budget and metric is Metric.GPU and any(map(_is_imprecise, times_us.values()))
        )
        allowed_s *= BUDGET_EXTENSION_FACTOR if is_imprecise or _is_undecided(times_us, metric) else 1
    return elapsed_s >= allowed_s


def _is_imprecise(times_us: Sequence[float]) -> bool:
    relative_error = compute_relative_error(times_us)
    return relative_error > MAX_RELATIVE_ERROR and relative_error * median(times_us) > MAX_ABSOLUTE_ERROR_US


def _is_undecided(times_us: Mapping[Contender, Sequence[float]], metric: Metric) -> bool:
    kernel, baselines = tuple(times_us[Contender.KERNEL]), (Contender.REFERENCE, Contender.BASELINE)
    speedups = (estimate_speedup(tuple(times_us.get(baseline, ())), kernel, metric) for baseline in baselines)
    return any(each.ratio is not None and each.conclusion is Conclusion.UNDECIDED for each in speedups)
