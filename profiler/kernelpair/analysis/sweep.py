"""Groups one pair's results at many sizes into curves, and finds their failures and crossovers."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from kernelpair.analysis import timings
from kernelpair.analysis.speedup import Conclusion
from kernelpair.model.outcome import Blame, Verdict
from kernelpair.model.result import Result
from kernelpair.model.timing import Contender, Metric

NOT_APPLICABLE = "not applicable"


@dataclass(frozen=True)
class Point:
    size: int
    result: Result

    @property
    def status(self) -> str:
        """The verdict, or `NOT_APPLICABLE` if the reference itself fails at this size."""
        outcome = self.result.outcome
        assert outcome is not None
        return (
            NOT_APPLICABLE
            if outcome.blame is Blame.REFERENCE and not outcome.verdict.is_sound
            else outcome.verdict
        )

    def get_time_us(self, side: Contender) -> float | None:
        return timings.get_median_us(self.result, side, Metric.GPU)

    def compute_bytes_per_s(self, side: Contender) -> float | None:
        """Return the bytes of the reference's inputs, weights and outputs per second of `side`'s GPU time."""
        if not (time_us := self.get_time_us(side)):
            return None
        memory = self.result.memory[0]
        return (memory.inputs_bytes + memory.weights_bytes + memory.outputs_bytes) / time_us * 1e6


@dataclass(frozen=True)
class Crossover:
    below: int
    above: int
    is_kernel_faster_above: bool


@dataclass(frozen=True)
class Curve:
    axis: str
    dtype: str
    points: tuple[Point, ...]

    @property
    def passes(self) -> bool:
        return all(point.status in (Verdict.CORRECT, NOT_APPLICABLE) for point in self.points)

    @property
    def crossovers(self) -> list[Crossover]:
        is_faster = self.is_kernel_faster_by_size
        return [
            Crossover(below, above, is_faster[above])
            for below, above in pairwise(is_faster)
            if is_faster[below] != is_faster[above]
        ]

    @property
    def is_kernel_faster_by_size(self) -> dict[int, bool]:
        """Whether the kernel is faster, at each size where the difference is significant."""
        speedups = {point.size: timings.compute_gpu_speedup(point.result) for point in self.points}
        decided = (Conclusion.FASTER, Conclusion.SLOWER)
        return {
            size: each.conclusion is Conclusion.FASTER
            for size, each in speedups.items()
            if each and each.conclusion in decided
        }


def group_curves(results: Iterable[Result]) -> list[Curve]:
    """Group `results` by pair, axis and dtype. Results that are not sweep points are omitted."""
    points_by_curve: dict[tuple[str, ...], list[Point]] = defaultdict(list)
    for result in results:
        pair = result.pair
        if result.outcome and (point := pair.setup.sweep_point):
            points_by_curve[pair.file, pair.row, point[0], pair.setup.dtype].append(Point(point[1], result))
    return [
        Curve(axis, dtype, tuple(sorted(points, key=lambda point: point.size)))
        for (_, _, axis, dtype), points in points_by_curve.items()
    ]


def is_sweep_correct(curves: Sequence[Curve]) -> bool:
    has_applicable_point = any(point.status != NOT_APPLICABLE for curve in curves for point in curve.points)
    return has_applicable_point and all(curve.passes for curve in curves)
