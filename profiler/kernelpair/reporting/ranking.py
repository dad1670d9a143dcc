"""Ranks the kernels that share a reference by GPU time."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from kernelpair.analysis.formatting import format_change, format_duration, format_ratio
from kernelpair.model.outcome import Verdict
from kernelpair.reporting.result_summary import ResultSummary

T = TypeVar("T")
RANKING_HEADINGS = ("Kernel", "Verdict", "GPU time", "Slowdown vs best", "Speedup", "Wall time per call")


@dataclass(frozen=True)
class RankedKernel(Generic[T]):
    kernel: T
    summary: ResultSummary
    slowdown_vs_best: float | None
    """The kernel's GPU time divided by that of the fastest correct kernel."""

    def format_cells(self) -> list[str]:
        """Return one cell for each of `RANKING_HEADINGS` after the first."""
        summary, ratio = self.summary, self.slowdown_vs_best
        return [
            summary.verdict,
            format_duration(summary.kernel_us) if summary.kernel_us else "",
            "best" if ratio == 1 else format_change(ratio) if ratio else "",
            format_ratio(summary.gpu_speedup) if summary.gpu_speedup else "",
            format_duration(summary.kernel_call_us) if summary.kernel_call_us else "",
        ]


def rank_kernels(
    kernels: Iterable[tuple[T, ResultSummary]], max_count: int | None = None
) -> list[list[RankedKernel[T]]]:
    """Return a ranking of up to `max_count` kernels for each reference that has more than one kernel."""
    by_reference: dict[str, list[tuple[T, ResultSummary]]] = defaultdict(list)
    for kernel, summary in kernels:
        by_reference[summary.reference_digest].append((kernel, summary))
    return [
        _rank_candidates(candidates, max_count)
        for digest, candidates in by_reference.items()
        if digest and len(candidates) > 1
    ]


def _rank_candidates(
    candidates: list[tuple[T, ResultSummary]], max_count: int | None
) -> list[RankedKernel[T]]:
    candidates.sort(
        key=lambda each: (each[1].verdict is not Verdict.CORRECT, each[1].kernel_us or float("inf"))
    )
    best_us = candidates[0][1].kernel_us if candidates[0][1].verdict is Verdict.CORRECT else None
    return [
        RankedKernel(kernel, summary, summary.kernel_us / best_us if best_us and summary.kernel_us else None)
        for kernel, summary in candidates[:max_count]
    ]
