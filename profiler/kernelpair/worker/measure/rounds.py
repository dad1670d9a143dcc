"""Interleaves the variants in rounds, so that clock and temperature drift affects all of them equally."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from kernelpair.analysis.speedup import SECTION_COUNT
from kernelpair.analysis.stopping_criteria import (
    MAX_ROUND_COUNT,
    get_budget_s,
    has_enough_samples,
    order_for_round,
)
from kernelpair.model.settings import TimingOptions
from kernelpair.model.timing import Contender, Metric, Series
from kernelpair.nvml.sampler import Sampler
from kernelpair.worker.adapters.streams import synchronize
from kernelpair.worker.execution.tf32 import Tf32Flags
from kernelpair.worker.measure.memory import measure_peak_and_temporaries

FIRST_BURST_S, BURST_S = 0.05, 0.008
"""The approximate interval between evaluations of the stopping criterion."""
MIN_COOLDOWN_S, MAX_COOLDOWN_S = 0.0003, 0.02
SLOW_CALL_S = 0.05


@dataclass
class Runner:
    call: Callable[[], Any]
    tf32: Tf32Flags
    can_move: bool = True
    """Whether its tensors may change address. Those of a CUDA graph may not."""
    estimate_s: float = 0
    peak_bytes: int | None = None

    def warm_up(self) -> None:
        if self.peak_bytes is None:
            self.peak_bytes = measure_peak_and_temporaries(self._estimate_call_time)[0]
        else:
            self._estimate_call_time()

    def _estimate_call_time(self) -> None:
        self.estimate_s = min(self.measure_wall_time_s(1), self.measure_wall_time_s(1))
        if self.estimate_s < SLOW_CALL_S:
            self.estimate_s = min(self.estimate_s, self.measure_wall_time_s(1))

    def measure_wall_time_s(self, call_count: int, *, cool_down: bool = True) -> float:
        """Return the total wall time of `call_count` back-to-back calls, as a program would make them."""
        call = self.call
        self.tf32.apply()
        if call_count > 1:
            call()  # warm the CPU caches, which the previous variant has used
        synchronize()
        started_s = perf_counter()
        for _ in range(call_count):
            call()
        return wait_for_completion(cool_down=cool_down) - started_s


Runners = Mapping[Contender, Runner]


def wait_for_completion(*, cool_down: bool = True) -> float:
    """Wait for the GPU, and return the `perf_counter` time at which it finished.

    With `cool_down`, then idle for as long as the wait took. Otherwise heavy work reaches the power limit
    within tens of milliseconds and measures 10% slower, by an amount that depends on how long it has been
    timed.
    """
    queued_s = perf_counter()
    synchronize()
    finished_s = perf_counter()
    if cool_down and finished_s - queued_s > MIN_COOLDOWN_S:
        deadline_s = finished_s + min(finished_s - queued_s, MAX_COOLDOWN_S)
        while perf_counter() < deadline_s:  # sleeping would lower the CPU clock before the next sample
            pass
    return finished_s


class RoundScheduler:
    def __init__(self, runners: Runners, metric: Metric, options: TimingOptions, gpu: Sampler | None) -> None:
        self.times_us: dict[Contender, list[float]] = {variant: [] for variant in runners}
        self._metric, self._options, self._gpu = metric, options, gpu
        self._throttled_rounds: list[int] = []

    @property
    def completed_count(self) -> int:
        return min(map(len, self.times_us.values()))

    def iter_bursts(self, max_round_count: int = MAX_ROUND_COUNT) -> Iterator[list[Contender]]:
        """Yield the run order of each burst until the stopping criterion is met.

        The caller appends one sample to `times_us` for each entry.
        """
        variants, round_count, started_s = list(self.times_us), 1, perf_counter()
        while not has_enough_samples(self.times_us, self._metric, perf_counter() - started_s, self._options):
            first_round = self.completed_count
            yield [
                variant
                for round_index in range(first_round, first_round + round_count)
                for variant in order_for_round(variants, round_index)
            ]
            if self._gpu and self._gpu.is_throttled():
                self._throttled_rounds += range(first_round, self.completed_count)
            round_count = min(max_round_count, self._compute_burst_size(perf_counter() - started_s))

    def _compute_burst_size(self, elapsed_s: float) -> int:
        if (
            self.completed_count < SECTION_COUNT
        ):  # these rounds run regardless of the budget, and each evaluation has a cost
            return min(
                SECTION_COUNT - self.completed_count,
                1 + int(FIRST_BURST_S * self.completed_count / elapsed_s),
            )
        remaining_s = get_budget_s(len(self.times_us), self._metric, self._options) - elapsed_s
        return 1 + int(
            (remaining_s if 0 < remaining_s < BURST_S else BURST_S) * self.completed_count / elapsed_s
        )

    def create_series(self, times_us: Sequence[float], calls_per_sample: int = 1) -> Series:
        return Series(
            tuple(round(time, 4) for time in times_us), calls_per_sample, tuple(self._throttled_rounds)
        )
