"""Ranks many versions of a call by GPU time, dropping the clearly slower ones after each stage."""

from collections.abc import Mapping
from statistics import median

from kernelpair.analysis.stopping_criteria import order_for_round
from kernelpair.analysis.trace import compute_busy_us
from kernelpair.worker.adapters import cupti
from kernelpair.worker.measure.flush import L2Flusher
from kernelpair.worker.measure.recorders import CuptiRecorder, EventRecorder, Recorder
from kernelpair.worker.measure.rounds import Runner

# For each stage: calls per runner, the maximum relative slowdown to advance, and the maximum number that
# advance.
STAGES = ((3, 0.2, 24), (8, 0.05, 8), (24, 0, 0))
STAGE_BUDGET_US = 300_000


def run_successive_halving(runners: Mapping[int, Runner], flush: L2Flusher) -> dict[int, list[float]]:
    """Return the GPU times of each runner in microseconds, by its key in `runners`."""
    try:
        with cupti.attach():
            return _run_stages(runners, CuptiRecorder(flush))
    except cupti.CuptiUnavailableError:
        return _run_stages(runners, EventRecorder(flush))


def rank_by_time(times_us: Mapping[int, list[float]]) -> list[int]:
    """Sort keys by sample count and then by median, so a few fast samples do not outrank many."""
    return sorted(times_us, key=lambda key: (-len(times_us[key]), median(times_us[key])))


def _run_stages(runners: Mapping[int, Runner], recorder: Recorder) -> dict[int, list[float]]:
    times_us: dict[int, list[float]] = {key: [] for key in runners}
    survivors = list(runners)
    for call_count, max_slowdown, max_survivor_count in STAGES:
        round_us = sum(times_us[key][-1] for key in survivors if times_us[key])
        round_count = max(2, min(call_count, int(STAGE_BUDGET_US / (round_us or 1))))
        order = [key for round_index in range(round_count) for key in order_for_round(survivors, round_index)]
        for key in order:
            runners[key].tf32.apply()
            recorder.record(runners[key], cold=True)
        if (recorded := recorder.drain_calls()) is None:
            raise cupti.CuptiUnavailableError("it dropped records")
        for key, call in zip(order, recorded, strict=True):
            times_us[key].append(compute_busy_us(call))
        survivors.sort(key=lambda key: median(times_us[key]))
        limit_us = median(times_us[survivors[0]]) * (1 + max_slowdown)
        survivors = [key for key in survivors[:max_survivor_count] if min(times_us[key]) <= limit_us]
        if len(survivors) < 2:
            break
    return times_us
