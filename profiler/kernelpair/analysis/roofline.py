"""Computes the roofline bound on a pair's GPU time, and each variant's efficiency relative to it."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

from kernelpair.analysis.timings import get_median_us
from kernelpair.model.result import Result
from kernelpair.model.roofline import Ceilings, StreamingTimes, Work
from kernelpair.model.timing import Contender, Metric

NON_MATRIX_DTYPE = "float32"
"""Non-matrix arithmetic runs on the same units as a float32 matmul."""


@dataclass(frozen=True)
class RooflineBound:
    memory_us: float
    compute_us: float

    @property
    def least_us(self) -> float:
        return max(self.memory_us, self.compute_us)

    @property
    def is_memory_bound(self) -> bool:
        return self.memory_us >= self.compute_us


def compute_roofline_bound(result: Result) -> RooflineBound | None:
    work, ceilings = result.work, result.ceilings
    if work is None or ceilings is None or not work.min_bytes:
        return None
    return RooflineBound(
        _estimate_memory_us(work, ceilings.streaming), _estimate_arithmetic_us(work, ceilings)
    )


def compute_efficiency_pct(result: Result, side: Contender) -> float | None:
    """Return the roofline bound as a percentage of the GPU time of `side`."""
    bound, time_us = compute_roofline_bound(result), get_median_us(result, side, Metric.GPU)
    return 100 * bound.least_us / time_us if bound and time_us else None


def compute_peak_bytes_per_us(streaming: StreamingTimes) -> float:
    """Return the bandwidth of a copy that is much larger than the L2."""
    return streaming.sizes_bytes[-1] / streaming.copy_us[-1]


def _estimate_memory_us(work: Work, streaming: StreamingTimes) -> float:
    """Interpolate the time of the memory traffic of `work` from the measured `streaming` curves.

    Dividing by the peak bandwidth would be wrong for two reasons: any launch takes about a microsecond, and
    output that fits in the L2 has not reached DRAM when the kernel ends.
    """
    curves = (streaming.write_us, streaming.copy_us, streaming.read_us)
    times_us = [_interpolate(work.min_bytes, streaming.sizes_bytes, curve) for curve in curves]
    return _interpolate(work.read_bytes / work.min_bytes, (0, 0.5, 1), times_us)


def _estimate_arithmetic_us(work: Work, ceilings: Ceilings) -> float:
    rates = ceilings.operations_per_us
    matrix_us = sum(count / rates[dtype] for dtype, count in work.matrix_operations.items() if dtype in rates)
    # Tensor cores run concurrently with the other units.
    return max(matrix_us, work.other_operations / rates[NON_MATRIX_DTYPE])


def _interpolate(x: float, xs: Sequence[float], ys: Sequence[float]) -> float:
    """Interpolate linearly. The result is constant below `xs[0]`, and proportional to `x` above `xs[-1]`."""
    if x <= xs[0] or x >= xs[-1]:
        return ys[0] if x <= xs[0] else ys[-1] * x / xs[-1]
    right = bisect_left(xs, x)
    fraction = (x - xs[right - 1]) / (xs[right] - xs[right - 1])
    return ys[right - 1] + fraction * (ys[right] - ys[right - 1])
