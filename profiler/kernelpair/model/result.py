"""The result of one run of one pair, and the incremental updates that build it."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

from kernelpair.model.device import Device, Versions
from kernelpair.model.failure import Failure, Repair
from kernelpair.model.measurements import GpuSample, Kernel, MemoryUse, TensorSpec
from kernelpair.model.outcome import Outcome, Probe, ProbeStatus
from kernelpair.model.pair import Pair, Program, Source
from kernelpair.model.roofline import Ceilings, Work
from kernelpair.model.settings import Settings
from kernelpair.model.timing import SideTiming, Timing
from kernelpair.model.tuning import Attempt, Tuning


class Phase(StrEnum):
    LOAD = "loading"
    COMPILE = "compiling"
    CHECK = "checking"
    WAIT = "waiting"
    TIME = "timing"
    INSPECT = "inspecting"
    TUNE = "tuning"

    @property
    def keeps_gpu(self) -> bool:
        """Whether a worker keeps its exclusive use of the GPU on entering this phase.

        It does not if it returns to an earlier phase after running out of memory.
        """
        return self in (Phase.INSPECT, Phase.TUNE)


@dataclass(frozen=True)
class PhaseStart:
    phase: Phase
    time_s: float


@dataclass(frozen=True)
class Update:
    """An incremental change to a running pair's result. Fields with default values change nothing."""

    phase: PhaseStart | None = None
    sample: GpuSample | None = None
    probe: Probe | None = None
    note: str | None = None
    untimed_variant_note: str | None = None
    kernels: tuple[Kernel, ...] | None = None
    memory: tuple[MemoryUse, ...] | None = None
    timing: Timing | None = None
    work: Work | None = None
    ceilings: Ceilings | None = None
    generated: Program | None = None
    failure: Failure | None = None
    uses_tf32: bool = False
    other_processes: int = 0
    helpers: dict[str, Source] | None = None
    libraries: dict[str, str] | None = None
    inputs: tuple[TensorSpec, ...] | None = None
    has_backward: bool | None = None
    tuning: Tuning | None = None
    attempt: Attempt | None = None
    is_training: bool = False
    compared_distributions: bool = False
    restarts_check: bool = False
    """Whether to discard the probes and the failure recorded so far."""


@dataclass(frozen=True)
class Result:
    pair: Pair
    device: Device
    versions: Versions
    settings: Settings
    started_at: str
    """An ISO 8601 timestamp in UTC. Every `time_s` is relative to it."""
    outcome: Outcome | None = None
    """None until the pair has finished."""
    duration_s: float | None = None
    probes: tuple[Probe, ...] = ()
    failure: Failure | None = None
    uses_tf32: bool = False
    notes: tuple[str, ...] = ()
    untimed_variant_notes: tuple[str, ...] = ()
    """The subset of `notes` that explains why a requested variant was not timed."""
    kernels: tuple[Kernel, ...] = ()
    memory: tuple[MemoryUse, ...] = ()
    timing: Timing | None = None
    other_processes: int = 0
    """The maximum number of processes on the GPU during timing, excluding kernelpair's."""
    work: Work | None = None
    ceilings: Ceilings | None = None
    phases: tuple[PhaseStart, ...] = ()
    samples: tuple[GpuSample, ...] = ()
    log: str = ""
    inputs: tuple[TensorSpec, ...] = ()
    has_backward: bool = False
    """Whether each call, checked or timed, was forward plus backward."""
    tuning: Tuning | None = None
    attempts: tuple[Attempt, ...] = ()
    is_training: bool = False
    """Whether the reference has a training mode, and was checked and timed in it."""
    compared_distributions: bool = False
    """Whether a random output was compared statistically."""

    @property
    def is_sound(self) -> bool:
        return self.outcome is not None and self.outcome.verdict.is_sound

    @property
    def timed_sides(self) -> tuple[SideTiming, ...]:
        return self.timing.sides if self.timing else ()

    @property
    def repair(self) -> Repair | None:
        return self.failure.repair if self.failure else None

    @property
    def skipped_checks(self) -> tuple[Probe, ...]:
        return tuple(probe for probe in self.probes if probe.status is ProbeStatus.SKIPPED)

    def apply_update(self, update: Update) -> Self:
        if update.restarts_check:
            return replace(self, probes=(), failure=None)
        pair = replace(self.pair, kernel=update.generated) if update.generated else self.pair
        pair = replace(pair, libraries=update.libraries) if update.libraries else pair
        attempts = self.attempts
        if attempt := update.attempt:
            attempts = (*(each for each in attempts if each.config != attempt.config), attempt)
        return replace(
            self,
            pair=replace(pair, helpers=pair.helpers | update.helpers) if update.helpers else pair,
            inputs=update.inputs or self.inputs,
            has_backward=self.has_backward if update.has_backward is None else update.has_backward,
            tuning=update.tuning or self.tuning,
            attempts=attempts,
            phases=(*self.phases, update.phase) if update.phase else self.phases,
            samples=(*self.samples, update.sample) if update.sample else self.samples,
            probes=tuple({probe.name: probe for probe in (*self.probes, update.probe) if probe}.values()),
            failure=update.failure or self.failure,
            uses_tf32=update.uses_tf32 or self.uses_tf32,
            is_training=update.is_training or self.is_training,
            compared_distributions=update.compared_distributions or self.compared_distributions,
            notes=_append_unique(self.notes, update.note or update.untimed_variant_note),
            untimed_variant_notes=_append_unique(self.untimed_variant_notes, update.untimed_variant_note),
            kernels=update.kernels or self.kernels,
            memory=update.memory or self.memory,
            timing=update.timing or self.timing,
            work=update.work or self.work,
            ceilings=update.ceilings or self.ceilings,
            other_processes=max(update.other_processes, self.other_processes),
        )


def _append_unique(texts: tuple[str, ...], text: str | None) -> tuple[str, ...]:
    """Append `text` unless it is empty or already present, since a restarted check repeats its notes."""
    return (*texts, text) if text and text not in texts else texts
