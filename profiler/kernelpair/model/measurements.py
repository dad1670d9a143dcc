"""Kernel, memory and GPU measurements of a pair. An unknown value is None, never 0."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from kernelpair.model.pair import Location, Side
from kernelpair.model.timing import Contender


@dataclass(frozen=True)
class Listing:
    """One stage of the compiler's output."""

    text: str
    source_lines: tuple[int, ...]
    """For each line of `text`, the line number in the kernel's Python source, or 0 if it has none."""

    def iterate_lines(self) -> Iterator[tuple[str, int]]:
        return zip(self.text.split("\n"), self.source_lines, strict=False)

    def adjust_line_numbers(self, line_offset: int) -> "Listing":
        return Listing(self.text, tuple(line and line + line_offset for line in self.source_lines))


@dataclass(frozen=True)
class Replay:
    """NVML's counters during back-to-back launches of one kernel.

    Percentages are relative to the whole GPU and the whole sampling interval.
    """

    period_us: float
    warps_per_sm: float
    """The number of warps that one launch starts on each SM."""
    sm_activity_pct: float
    warps_pct: float
    tensor_pct: float | None
    dram_pct: float | None
    peak_dram_bytes_per_s: float | None
    footprint_bytes: int
    """All memory of the kernel's implementation, which is an upper bound on what the kernel accesses."""
    l2_bytes: int


@dataclass(frozen=True)
class Kernel:
    """The launches of one GPU kernel, with one configuration, in one call of an implementation."""

    side: Contender
    name: str
    grid: tuple[int, int, int]
    threads_per_block: int
    registers_per_thread: int
    shared_bytes: int
    launches: int = 1
    gpu_time_us: float | None = None
    local_bytes_per_thread: int | None = None
    """Local memory, which holds spilled registers. It is known only for Triton kernels."""
    location: Location | None = None
    listings: dict[str, Listing] = field(default_factory=dict)
    """A Triton kernel's compiler output, by stage, such as `ptx`."""
    build_hash: str = ""
    """Triton's hash of the compiled kernel."""
    autotune_config: str = ""
    """The configuration that Triton's autotuner selected."""
    first_launch_index: int | None = None
    """The index of the kernel's first launch among the call's launches. None without a CUPTI trace."""
    replay: Replay | None = None
    constants: dict[str, int] = field(default_factory=dict)
    """A Triton kernel's integer constexprs, such as its block sizes."""


@dataclass(frozen=True)
class TensorSpec:
    shape: tuple[int, ...]
    dtype: str

    def __str__(self) -> str:
        return f"{'x'.join(map(str, self.shape)) or '()'}:{self.dtype}"


@dataclass(frozen=True)
class Allocation:
    """One GPU allocation. `allocated_at` and `freed_at` index the call's allocation and free events."""

    size_bytes: int
    allocated_at: int
    freed_at: int | None
    """None if the allocation outlives the call."""
    location: Location | None


@dataclass(frozen=True)
class MemoryUse:
    side: Side
    inputs_bytes: int
    weights_bytes: int
    outputs_bytes: int
    peak_bytes: int | None = None
    """The peak GPU memory allocated during one call, outputs included, minus the amount at its start."""
    temporaries_bytes: int | None = None
    """The part of `peak_bytes` that was freed before the call returned."""
    growth_bytes: int | None = None
    """The memory that remains allocated after each call once its outputs are released."""
    allocations: tuple[Allocation, ...] = ()


@dataclass(frozen=True)
class GpuSample:
    """One NVML sample. A counter that the GPU does not support is None."""

    time_s: float
    utilization_pct: float | None = None
    sm_clock_mhz: float | None = None
    power_w: float | None = None
    temperature_c: float | None = None
    memory_used_bytes: float | None = None
    throttled: bool | None = None
