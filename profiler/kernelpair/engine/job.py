"""Tracks one pair in one worker: its timeout, its messages and its partial result."""

import logging
import signal
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from kernelpair.engine import crash_report
from kernelpair.engine.isolation import can_share_worker
from kernelpair.engine.pool import count_cores
from kernelpair.engine.process import Worker
from kernelpair.engine.validation import validate_message
from kernelpair.model.device import Device
from kernelpair.model.events import Updated
from kernelpair.model.measurements import GpuSample
from kernelpair.model.outcome import Outcome, Verdict
from kernelpair.model.pair import Pair, Side
from kernelpair.model.result import Phase, PhaseStart, Result, Update
from kernelpair.model.settings import DEFAULT_TIMEOUT_S, Settings
from kernelpair.model.tuning import AttemptStatus, format_config
from kernelpair.protocol.framing import ProtocolError
from kernelpair.protocol.worker_messages import (
    ActiveSide,
    CleanupFinished,
    Compiled,
    ExtendTimeout,
    ExtraVariantsStarted,
    FinalOutcome,
    GpuGranted,
    GpuIdle,
    HostTimingFinished,
    PhaseEntered,
    ResumeGranted,
    ResumeRequest,
    RunJob,
)

STACK_DUMP_TIMEOUT_S = 0.2
# The minimum sampling interval is this fraction of the elapsed time, which keeps a long job's result small.
MIN_SAMPLE_INTERVAL_FRACTION = 0.004
CLEANUP_TIMEOUT_S = 5.0
ENGINE_STALL_THRESHOLD_S = 1.0
COMPILE_WAIT_TIMEOUT_S = 0.15
"""The maximum time that pairs which are ready to be timed wait for a pair that is compiling."""

MAX_FATAL_CONFIG_COUNT = 12

_logger = logging.getLogger(__name__)
ResultFactory = Callable[[Pair, Device], Result]


@dataclass(frozen=True)
class Retry:
    index: int
    pair: Pair
    settings: Settings
    omission_note: str | None = None
    needs_free_memory: bool = False


class Job:
    def __init__(
        self,
        index: int,
        result: Result,
        worker: Worker,
        cpu_thread_count: int,
        *,
        compile_only: bool = False,
        compile_time_s: float = 0,
    ) -> None:
        self.index, self.result, self.worker, self.compile_time_s = index, result, worker, compile_time_s
        self.phase = Phase.LOAD
        self.has_shared_device = self.has_exclusive_gpu = self.is_timing_on_host = False
        self.may_be_contaminated = False
        """Whether an earlier pair could have caused a crash or an out-of-memory error in this job."""
        self.is_done = self.is_reusable = False
        """A job is done when its worker has cleaned up, which happens after it has an outcome."""
        self.is_awaiting_resume = False
        self._compile_start_s: float | None = None
        self._blocked_since_s: float | None = None
        self._suspended_s = self._last_poll_s = 0.0
        self._running_side: Side | None = None
        self._start_time_s = time.monotonic()
        self._timeout_s = self._source_timeout_s = result.settings.get_timeout_s(result.pair)
        self._deadline_s = max(self._timeout_s, DEFAULT_TIMEOUT_S)  # covers the worker's startup
        self._final_outcome: Outcome | None = None
        self._has_requested_stack = self._has_extra_variants = False
        worker.start_job(
            RunJob(
                result.pair,
                result.device,
                result.settings,
                result.settings.timeout_s or DEFAULT_TIMEOUT_S,
                cpu_thread_count,
                can_share_worker(result),
                compile_only,
                compile_time_s,
                count_cores() if result.settings.tune else 1,
            )
        )

    @property
    def has_outcome(self) -> bool:
        return self.result.outcome is not None

    @property
    def is_off_gpu(self) -> bool:
        """Whether the job is paused or in a long compilation, and will not use the GPU until `resume`."""
        start_s = self._compile_start_s
        is_in_long_compile = start_s is not None and self._elapsed_s - start_s >= COMPILE_WAIT_TIMEOUT_S
        return not self.has_outcome and (self.is_awaiting_resume or is_in_long_compile)

    def set_suspended(self, is_suspended: bool) -> None:
        """Stop or continue the worker process. Call it only for a worker that is compiling."""
        if self.is_awaiting_resume or is_suspended == (self._blocked_since_s is not None):
            return
        self.worker.set_suspended(is_suspended)
        if is_suspended:
            self._blocked_since_s = self._elapsed_s
        else:
            self._suspended_s += self._credit_blocked_time()

    def resume(self) -> None:
        self._credit_blocked_time()
        self.worker.send(ResumeGranted(self._suspended_s))
        self.is_awaiting_resume, self._compile_start_s, self._suspended_s = False, None, 0

    def get_retry(self) -> Retry | None:
        """Return a retry if extra variants, a tuning config or other pairs may have caused the failure."""
        outcome, pair, settings = self.result.outcome, self.result.pair, self.result.settings
        if outcome is None:
            return None
        configs = tuple(
            format_config(attempt.config)
            for attempt in self.result.attempts
            if attempt.status is AttemptStatus.RUNNING
        )
        if (tune := settings.tune) and configs and len(tune.fatal_configs) < MAX_FATAL_CONFIG_COUNT:
            return Retry(
                self.index,
                pair,
                replace(settings, tune=replace(tune, fatal_configs=tune.fatal_configs + configs)),
            )
        if outcome.verdict.is_sound:
            return None
        if self._has_extra_variants:
            note = f"The extra implementations were omitted: the pair failed with them. {outcome.reason}"
            basic_settings = replace(settings, timing=settings.timing.disable_extra_variants())
            return Retry(self.index, replace(pair, baseline=None), basic_settings, note)
        lacked_isolation = self.has_shared_device or self.may_be_contaminated
        if lacked_isolation and (outcome.out_of_memory or outcome.verdict is Verdict.CRASHED):
            needs_free_memory = outcome.out_of_memory or self.worker.wait() == -signal.SIGKILL
            return Retry(self.index, pair, settings, needs_free_memory=needs_free_memory)
        return None

    def read_events(self) -> Iterator[Updated]:
        """Apply the worker's pending messages. An invalid one ends this job and its worker only."""
        try:
            yield from self._handle_messages()
        except ProtocolError as error:
            if not self.has_outcome:
                self._finish(
                    crash_report.describe_protocol_error(self.result.pair, self._running_side, error)
                )
            self.is_done, self.is_reusable = True, False
            self.worker.kill()
            return
        self.is_done |= self.worker.is_at_eof
        if self.worker.is_at_eof and not self.has_outcome:
            self.worker.drain_output()
            stack = self.worker.stack
            self._record_outcome(
                crash_report.describe_crash(self.result.pair, self._running_side, self.worker.wait(), stack)
            )

    def _handle_messages(self) -> Iterator[Updated]:
        for message in self.worker.receive():
            validate_message(message, has_outcome=self.has_outcome)
            match message:
                case ActiveSide(side):
                    self._running_side = side
                case PhaseEntered(phase):
                    self.has_exclusive_gpu &= phase.keeps_gpu
                    self.is_timing_on_host = False
                    if not self.result.phases:
                        self._deadline_s = self._elapsed_s + self._timeout_s
                    yield self._enter_phase(phase)
                case Update():
                    if message.attempt:  # each configuration gets the full timeout
                        self._deadline_s = self._elapsed_s + self._timeout_s
                    if message.helpers:
                        self._extend_timeout_for_sources(replace(self.result.pair, helpers=message.helpers))
                    yield self._apply_update(message)
                case ExtendTimeout(seconds):
                    self._extend_timeout(seconds if self.result.settings.timeout_s is None else 0)
                case ExtraVariantsStarted():
                    self._has_extra_variants = True
                case FinalOutcome(outcome):
                    self._final_outcome = outcome
                    self._deadline_s = self._elapsed_s + self._timeout_s
                case Outcome():
                    self._finish(message)
                case Compiled(seconds):
                    self.compile_time_s = seconds
                case GpuIdle():
                    self._compile_start_s = self._elapsed_s
                case ResumeRequest():
                    self.set_suspended(False)  # the message was sent just before suspension
                    self.is_awaiting_resume, self._blocked_since_s = True, self._elapsed_s
                case HostTimingFinished():
                    self.is_timing_on_host = False
                case CleanupFinished(contamination):
                    self.is_done = True
                    self.is_reusable = can_share_worker(self.result) and not (
                        contamination or self._has_requested_stack or self.worker.has_partial_message
                    )
                    _logger.debug("Worker contamination after %s: %s", self.result.pair.name, contamination)
                case _:
                    raise ProtocolError(f"a worker cannot send {type(message).__name__} during a job")

    def grant_gpu(self) -> Updated:
        # Restart the timeout: timing makes many more calls, which must not fail a slow but correct pair.
        self._deadline_s = self._elapsed_s + self._timeout_s + self.result.settings.timing.requested_time_s
        self.has_exclusive_gpu = self.is_timing_on_host = True
        self.worker.send(GpuGranted())
        return self._enter_phase(Phase.TIME)

    def enforce_timeout(self) -> None:
        poll_interval_s, self._last_poll_s = self._elapsed_s - self._last_poll_s, self._elapsed_s
        # If the engine stalled, as on a slow connection, the worker may have been waiting for its reply.
        if poll_interval_s > ENGINE_STALL_THRESHOLD_S:
            self._deadline_s += poll_interval_s
        overdue_s = self._elapsed_s - self._deadline_s
        is_waiting = self.phase is Phase.WAIT or self._blocked_since_s is not None
        if self.is_done or overdue_s < 0 or (is_waiting and not self.has_outcome):
            return
        if self.has_outcome:
            self.is_done = True
            self.worker.kill()
            return
        if not self._has_requested_stack:
            self._has_requested_stack = True
            self._deadline_s = self._elapsed_s + STACK_DUMP_TIMEOUT_S
            self.worker.request_stack_dump()
            return
        self._finish(
            crash_report.describe_timeout(
                self.result, self._running_side, self.phase, self._timeout_s, self.worker.stack
            )
        )
        self.is_done = True
        self.worker.kill()

    def record_sample(self, sample: GpuSample) -> Iterator[Updated]:
        now_s, samples = self._elapsed_s, self.result.samples
        if not samples or now_s - samples[-1].time_s >= now_s * MIN_SAMPLE_INTERVAL_FRACTION:
            yield self._apply_update(Update(sample=replace(sample, time_s=now_s)))

    def record_other_processes(self, process_count: int) -> Iterator[Updated]:
        if process_count > self.result.other_processes:
            yield self._apply_update(Update(other_processes=process_count))

    @property
    def _elapsed_s(self) -> float:
        return round(time.monotonic() - self._start_time_s, 4)

    def _credit_blocked_time(self) -> float:
        """Extend the deadline by the time spent blocked for other pairs, and return that time."""
        blocked_s = self._elapsed_s - (self._blocked_since_s or self._elapsed_s)
        self._blocked_since_s = None
        self._deadline_s += blocked_s
        return blocked_s

    def _extend_timeout(self, seconds: float) -> None:
        self._timeout_s += seconds
        self._deadline_s += seconds

    def _extend_timeout_for_sources(self, pair: Pair) -> None:
        """Extend the timeout if `pair` needs a longer one, since a slow build may be in an imported file."""
        if (timeout_s := self.result.settings.get_timeout_s(pair)) > self._source_timeout_s:
            self._extend_timeout(timeout_s - self._source_timeout_s)
            self._source_timeout_s = timeout_s

    def _enter_phase(self, phase: Phase) -> Updated:
        self.phase = phase
        return self._apply_update(Update(phase=PhaseStart(phase, self._elapsed_s)))

    def _apply_update(self, update: Update) -> Updated:
        self.result = self.result.apply_update(update)
        return Updated(self.index, update)

    def _finish(self, outcome: Outcome) -> None:
        self.worker.drain_output()
        self._record_outcome(outcome)

    def _record_outcome(self, outcome: Outcome) -> None:
        if self._final_outcome and outcome != self._final_outcome:
            self._apply_update(Update(note=f"The analysis after the verdict was aborted. {outcome.reason}"))
        outcome = self._final_outcome or outcome
        result = replace(self.result, outcome=outcome, duration_s=self._elapsed_s, log=self.worker.log)
        if not outcome.verdict.is_sound:
            result = replace(result, timing=None)  # a failed kernel must not report a speedup
        self.result, self.is_timing_on_host = result, False
        self._deadline_s = self._elapsed_s + CLEANUP_TIMEOUT_S
