"""Measures the GPU time of one call, with a cold and with a warm L2 cache."""

from collections import deque
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from statistics import fmean

from kernelpair.analysis.trace import Call, compute_busy_us
from kernelpair.model.settings import TimingOptions
from kernelpair.model.timing import Contender, GpuTimer, Metric, Series
from kernelpair.nvml.sampler import Sampler
from kernelpair.worker.adapters import cupti
from kernelpair.worker.measure.address_rotation import AddressRotation
from kernelpair.worker.measure.flush import L2Flusher
from kernelpair.worker.measure.recorders import CuptiRecorder, EventRecorder, Recorder
from kernelpair.worker.measure.rounds import RoundScheduler, Runner, Runners

# A short call's time takes a few distinct values, depending on its tensors' addresses, and their median would
# jump between them. A sample is therefore the mean over several address slots. A tiny call runs twice in each
# slot and the minimum counts, because a third of its cold calls stall for a random time that is a large part
# of their duration.
SHORT_CALL_US, SHORT_CALL_SLOT_COUNT = 250, 4
TINY_CALL_US, TINY_CALL_REPEAT_COUNT = 3, 2
SLOW_CALL_S = 0.001
"""A call with a longer wall time is too expensive to repeat within a sample."""
MAX_DROPPED_BURSTS = 2
MAX_RETAINED_CALLS = 64


@dataclass
class RecordedSamples:
    """The samples of one variant, and its most recent calls for the per-kernel breakdown."""

    gpu: Series = field(default_factory=lambda: Series(()))
    warm: Series = field(default_factory=lambda: Series(()))
    cold_calls: deque[Call] = field(default_factory=lambda: deque(maxlen=MAX_RETAINED_CALLS))
    warm_calls: deque[Call] = field(default_factory=lambda: deque(maxlen=MAX_RETAINED_CALLS))


@dataclass(frozen=True)
class _SamplePlan:
    """The calls that make up one sample of a variant: cold calls, followed by one warm call."""

    slot_count: int = 1
    repeat_count: int = 1
    records_per_call: int = 2
    """Includes the record of the flush kernel."""

    @property
    def cold_call_count(self) -> int:
        return self.slot_count * self.repeat_count

    @property
    def record_count(self) -> int:
        return (self.cold_call_count + 1) * self.records_per_call

    def compute_sample_us(self, cold: list[Call]) -> float:
        return fmean(
            min(map(compute_busy_us, cold[slot_index :: self.slot_count]))
            for slot_index in range(self.slot_count)
        )


class _AddressSensitiveError(Exception):
    """A variant does extra work when its tensors move, for example if it caches packed weights by address."""


class GpuTimeSampler:
    def __init__(
        self,
        runners: Runners,
        flush: L2Flusher,
        rotation: AddressRotation,
        options: TimingOptions,
        gpu: Sampler | None = None,
    ) -> None:
        self.timer = GpuTimer.CUPTI
        self.cupti_error = ""
        self.dropped_burst_count = 0
        """The number of bursts that were repeated because CUPTI dropped records."""
        self._runners, self._flush, self._rotation = runners, flush, rotation
        self._options, self._gpu = options, gpu

    def __iter__(self) -> Iterator[dict[Contender, RecordedSamples]]:
        """Yield the accumulated samples after each burst, until the stopping criterion is met."""
        try:
            with cupti.attach():
                try:
                    yield from self._collect_samples(
                        CuptiRecorder(self._flush), rotates_addresses=bool(self._rotation)
                    )
                except _AddressSensitiveError:
                    yield from self._collect_samples(CuptiRecorder(self._flush), rotates_addresses=False)
        except cupti.CuptiUnavailableError as error:
            self.timer, self.cupti_error = GpuTimer.EVENTS, str(error)
            yield from self._collect_samples(EventRecorder(self._flush), rotates_addresses=False)

    def _collect_samples(
        self, recorder: Recorder, *, rotates_addresses: bool
    ) -> Iterator[dict[Contender, RecordedSamples]]:
        runners = self._runners
        plans = {variant: _plan_sample(recorder, runner) for variant, runner in runners.items()}
        recorded = {variant: RecordedSamples() for variant in runners}
        warm_us: dict[Contender, list[float]] = {variant: [] for variant in runners}
        rounds = RoundScheduler(runners, Metric.GPU, self._options, self._gpu)

        def get_samples() -> dict[Contender, RecordedSamples]:
            for variant, each in recorded.items():
                each.gpu = rounds.create_series(rounds.times_us[variant], plans[variant].cold_call_count)
                each.warm = rounds.create_series(warm_us[variant])
            return recorded

        rounds_in_two_pages = (
            2 * cupti.RECORDS_PER_PAGE // sum(sample_plan.record_count for sample_plan in plans.values())
        )
        for run_order in rounds.iter_bursts(max(1, rounds_in_two_pages)):
            if rounds.completed_count:
                yield get_samples()
            if (
                calls := self._record_burst(
                    recorder, run_order, plans, rounds.completed_count, rotates_addresses=rotates_addresses
                )
            ) is None:
                continue
            for variant in run_order:
                *cold, warm = (calls.popleft() for _ in range(plans[variant].cold_call_count + 1))
                if rotates_addresses and len(cold[-1]) != len(warm):
                    raise _AddressSensitiveError
                rounds.times_us[variant].append(plans[variant].compute_sample_us(cold))
                warm_us[variant].append(compute_busy_us(warm))
                recorded[variant].cold_calls += cold
                recorded[variant].warm_calls.append(warm)
        yield get_samples()

    def _record_burst(
        self,
        recorder: Recorder,
        run_order: list[Contender],
        plans: dict[Contender, _SamplePlan],
        first_round: int,
        *,
        rotates_addresses: bool,
    ) -> deque[Call] | None:
        recorder.prepare(sum(plans[variant].record_count for variant in run_order))
        for index, variant in enumerate(run_order):
            runner, sample_plan, round_index = (
                self._runners[variant],
                plans[variant],
                first_round + index // len(plans),
            )
            should_rotate = rotates_addresses and runner.can_move
            runner.tf32.apply()
            for step in range(sample_plan.cold_call_count):
                # The order rotates with the round, so that the warm call also covers every kind of slot.
                slot_index = (
                    round_index * sample_plan.slot_count + (step + round_index) % sample_plan.slot_count
                )
                with (
                    self._rotation.use_slot(slot_index, runner.peak_bytes or 0)
                    if should_rotate
                    else nullcontext()
                ):
                    recorder.record(runner, cold=True)
                    if step == sample_plan.cold_call_count - 1:
                        recorder.record(runner, cold=False)
        if (calls := recorder.drain_calls()) is not None:
            return deque(calls)
        self.dropped_burst_count += 1
        if self.dropped_burst_count > MAX_DROPPED_BURSTS:
            raise cupti.CuptiUnavailableError("it repeatedly dropped records")
        return None


def _plan_sample(recorder: Recorder, runner: Runner) -> _SamplePlan:
    if runner.estimate_s >= SLOW_CALL_S:
        return _SamplePlan()
    runner.tf32.apply()
    recorder.record(runner, cold=False)
    (call,) = recorder.drain_calls() or [[]]
    return _SamplePlan(
        SHORT_CALL_SLOT_COUNT if compute_busy_us(call) < SHORT_CALL_US else 1,
        TINY_CALL_REPEAT_COUNT if compute_busy_us(call) < TINY_CALL_US else 1,
        len(call) + 1,
    )
