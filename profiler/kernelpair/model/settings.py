"""The settings that apply to all pairs of a run."""

import re
from dataclasses import dataclass, replace
from typing import Self

from kernelpair.model.device import TARGETS
from kernelpair.model.errors import InputError
from kernelpair.model.execution_host import ExecutionHost
from kernelpair.model.pair import Pair
from kernelpair.model.timing import Contender
from kernelpair.model.tuning import TuneOptions

DEFAULT_TIMEOUT_S = 60.0
SLOW_BUILD_TIMEOUT_S = 600.0
MAX_TIMING_S = 600.0
MIN_SUSTAIN_S = 0.5
"""NVML updates the power reading ten times a second."""
MIN_BATCH_PAIR_COUNT = 25
POLL_INTERVAL_S = 0.05
"""How often a wait checks its `stop` event."""


@dataclass(frozen=True)
class TimingOptions:
    compile: bool = False
    max_autotune: bool = False
    cuda_graph: bool = False
    budget_s: float | None = None
    """The maximum sampling time for each timer and variant. Sampling stops earlier at the target error."""
    sustain_s: float | None = None
    """The duration of each variant's sustained run."""
    uses_short_budget: bool = False
    """Whether sampling stops earlier once it is clear which variant is faster."""

    @property
    def requested_time_s(self) -> float:
        """An upper bound on the sampling time that the user requested, which is added to the timeout."""
        return len(Contender) * (2 * (self.budget_s or 0) + (self.sustain_s or 0))

    def disable_extra_variants(self) -> Self:
        return replace(self, compile=False, max_autotune=False, cuda_graph=False)


@dataclass(frozen=True)
class Settings:
    device: str = "auto"
    """`auto`, `cpu`, `cuda` or `cuda:N`."""
    target: str = "sm_90"
    """The architecture to compile for on `cpu`."""
    timeout_s: float | None = None
    seed: int = 0
    timing: TimingOptions = TimingOptions()
    inspect: bool = False
    """Whether to add the expensive measurements: SASS, allocations, the roofline and achieved occupancy."""
    replay: tuple[str, ...] = ()
    """The GPU kernels whose achieved occupancy is measured, besides each implementation's longest."""
    backward: bool = False
    tune: TuneOptions | None = None
    is_watched: bool = False
    """Whether the pair will be edited and run again, so that workers stay warm for it."""
    execution_host: ExecutionHost = ExecutionHost()  # noqa: RUF009 (it is frozen)

    def adjust_for_pair_count(self, pair_count: int) -> Self:
        """Return a copy that uses the short sampling budgets for a large batch or a watched pair.

        Pairs are timed one at a time, so timing limits a batch's throughput. In watch mode, a user is
        waiting.
        """
        return replace(
            self,
            timing=replace(
                self.timing, uses_short_budget=pair_count >= MIN_BATCH_PAIR_COUNT or self.is_watched
            ),
        )

    def get_timeout_s(self, pair: Pair) -> float:
        if self.timeout_s is not None:
            return self.timeout_s
        return SLOW_BUILD_TIMEOUT_S if pair.is_slow_to_build else DEFAULT_TIMEOUT_S


def check_settings(settings: Settings) -> None:
    """Raise `InputError` for the invalid values that can be detected before a worker starts."""
    settings.execution_host.validate()
    if not re.fullmatch(r"auto|cpu|cuda(:all|:\d+(,\d+)*)?", settings.device):
        raise InputError(f"Unknown device {settings.device!r}: use auto, cpu, cuda:N, cuda:N,M or cuda:all.")
    if settings.target not in TARGETS:
        raise InputError(f"Unknown target {settings.target!r}: use one of {', '.join(TARGETS)}.")
    if settings.timeout_s is not None and not 0 < settings.timeout_s < float("inf"):
        raise InputError(f"timeout must be a positive number of seconds, got {settings.timeout_s}.")
    for name, values in settings.tune.choices.items() if settings.tune else ():
        if not (values and all(type(value) is int and 0 < value < 2**31 for value in values)):
            raise InputError(f"The values of {name} must be positive integers, got {values!r}.")
    budget_s, sustain_s = settings.timing.budget_s, settings.timing.sustain_s
    if budget_s is not None and not 0 < budget_s <= MAX_TIMING_S:
        raise InputError(f"budget must be above 0 and at most {MAX_TIMING_S:g} seconds, got {budget_s}.")
    if sustain_s is not None and not MIN_SUSTAIN_S <= sustain_s <= MAX_TIMING_S:
        raise InputError(
            f"sustain must be from {MIN_SUSTAIN_S:g} to {MAX_TIMING_S:g} seconds, got {sustain_s}."
        )
