"""The timing samples of a pair's variants. An unknown value is None, never 0."""

from dataclasses import dataclass
from enum import StrEnum

from kernelpair.model.pair import Side


class Contender(StrEnum):
    """A timed variant: the reference or the kernel, either unchanged or in another execution mode."""

    REFERENCE = "reference"
    KERNEL = "kernel"
    REFERENCE_TF32 = "reference_tf32"
    COMPILE = "compile"
    MAX_AUTOTUNE = "max_autotune"
    REFERENCE_GRAPH = "reference_graph"
    KERNEL_GRAPH = "kernel_graph"
    BASELINE = "baseline"

    @property
    def label(self) -> str:
        return _LABELS[self]

    @property
    def side(self) -> Side:
        """The implementation that the variant is derived from."""
        is_kernel = self in (Contender.KERNEL, Contender.KERNEL_GRAPH, Contender.BASELINE)
        return Side.KERNEL if is_kernel else Side.REFERENCE

    @property
    def is_extra(self) -> bool:
        return self not in (Contender.REFERENCE, Contender.KERNEL)


_LABELS = {
    Contender.REFERENCE: "Reference",
    Contender.KERNEL: "Kernel",
    Contender.REFERENCE_TF32: "Reference, TF32",
    Contender.COMPILE: "torch.compile",
    Contender.MAX_AUTOTUNE: "max-autotune",
    Contender.REFERENCE_GRAPH: "Reference, graph",
    Contender.KERNEL_GRAPH: "Kernel, graph",
    Contender.BASELINE: "Baseline",
}


class Metric(StrEnum):
    GPU = "gpu"
    """The time that the GPU is busy during one call, from a cold L2."""
    WARM = "warm"
    """The GPU time directly after another call, with a warm L2."""
    CALL = "call"
    """The wall time per call on the host, including launch overhead."""


class GpuTimer(StrEnum):
    CUPTI = "cupti"
    EVENTS = "events"


@dataclass(frozen=True)
class Series:
    """Timing samples in chronological order. The n-th samples of all variants are from the same round."""

    times_us: tuple[float, ...]
    calls_per_sample: int = 1
    """The number of calls that each sample measures."""
    throttled: tuple[int, ...] = ()
    """The indices of the rounds after which NVML reported clock throttling."""


@dataclass(frozen=True)
class Span:
    """A kernel or a copy in a timeline. `start_us` is relative to the call's first span."""

    name: str
    start_us: float
    duration_us: float
    stream: int
    is_copy: bool = False


@dataclass(frozen=True)
class SustainedRun:
    """Measurements over seconds of back-to-back calls. `power_w` is the power of the whole board."""

    duration_s: float
    call_us: float
    power_w: float | None
    sm_clock_mhz: float | None
    temperature_c: float | None
    throttled: bool

    @property
    def energy_uj(self) -> float | None:
        """The energy per call."""
        return None if self.power_w is None else self.power_w * self.call_us


@dataclass(frozen=True)
class SideTiming:
    side: Contender
    gpu: Series | None = None
    warm: Series | None = None
    call: Series | None = None
    warm_copies_us: float | None = None
    """The part of the warm GPU time in which only copies and memsets ran."""
    timeline: tuple[Span, ...] = ()
    """The spans of the cold-L2 call with the median duration."""
    compile_us: float | None = None
    first_call_us: float | None = None
    """The duration of the first call, excluding the compilation that it triggered."""
    sustained: SustainedRun | None = None

    def get_series(self, metric: Metric) -> Series | None:
        return {Metric.GPU: self.gpu, Metric.WARM: self.warm, Metric.CALL: self.call}[metric]


@dataclass(frozen=True)
class Precision:
    """torch's precision flags during timing. They apply to every variant except `REFERENCE_TF32`."""

    tf32_matmul: bool
    tf32_cudnn: bool
    fp16_reductions: bool
    bf16_reductions: bool

    def __str__(self) -> str:
        return " ".join(f"{name}={'on' if value else 'off'}" for name, value in vars(self).items())


@dataclass(frozen=True)
class Timing:
    sides: tuple[SideTiming, ...]
    precision: Precision
    gpu_timer: GpuTimer | None = None

    def get_side_timing(self, side: Contender) -> SideTiming | None:
        return next((timing for timing in self.sides if timing.side is side), None)
