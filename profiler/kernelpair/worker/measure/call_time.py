"""Measures wall time per call with the host's clock."""

from collections.abc import Iterator

from kernelpair.analysis.stopping_criteria import compute_calls_per_sample
from kernelpair.model.settings import TimingOptions
from kernelpair.model.timing import Contender, Metric, Series
from kernelpair.nvml.sampler import Sampler
from kernelpair.worker.measure.rounds import RoundScheduler, Runners


def measure_call_times(
    runners: Runners, options: TimingOptions, gpu: Sampler | None = None
) -> Iterator[dict[Contender, Series]]:
    """Yield the accumulated samples after each burst, until the stopping criterion is met."""
    call_counts = compute_calls_per_sample(
        {variant: runner.estimate_s for variant, runner in runners.items()}
    )
    rounds = RoundScheduler(runners, Metric.CALL, options, gpu)

    def get_samples() -> dict[Contender, Series]:
        return {
            variant: rounds.create_series(times, call_counts[variant])
            for variant, times in rounds.times_us.items()
        }

    for run_order in rounds.iter_bursts():
        if rounds.completed_count:
            yield get_samples()
        for variant in run_order:
            rounds.times_us[variant].append(
                runners[variant].measure_wall_time_s(call_counts[variant]) / call_counts[variant] * 1e6
            )
    yield get_samples()
