"""Aggregates the results of a batch, for the GUI, the CLI and the API."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import geometric_mean

from kernelpair.analysis.formatting import format_count, format_ratio
from kernelpair.model.outcome import Verdict
from kernelpair.reporting.result_summary import ResultSummary
from kernelpair.reporting.result_text import format_verdict_counts

FAST_P = (0, 1, 2)
MAX_LISTED_CAUSES = 8


@dataclass(frozen=True, repr=False)
class BatchSummary:
    verdicts: Counter[Verdict]
    gpu_speedup: float | None
    """The geometric mean over the correct pairs that were timed."""
    call_speedup: float | None
    fast_p: dict[int, float]
    """KernelBench's metric: the fraction of all pairs that are correct and have a GPU speedup above p."""
    causes: list[tuple[Verdict, str, int]]
    """The verdict, cause and count of each kind of failure, most frequent first."""
    by_device: dict[str, "BatchSummary"] = field(default_factory=dict)
    """One summary for each device model if there are several. The overall speedups are then None."""

    def __repr__(self) -> str:
        return "\n".join(self.format_lines())

    def format_lines(self) -> list[str]:
        total = self.verdicts.total()
        lines = [
            f"{format_count(total, 'pair')}{': ' if total else ''}{format_verdict_counts(self.verdicts)}."
        ]
        if total < 2:
            return lines
        lines += self._format_speedup_lines()
        for name, device_summary in self.by_device.items():
            lines += [
                f"On {name}: {device_summary.format_lines()[0]}",
                *(f"  {line}" for line in device_summary._format_speedup_lines()),
            ]
        shown, omitted = self.causes[:MAX_LISTED_CAUSES], self.causes[MAX_LISTED_CAUSES:]
        lines += (f"{count:>7,}  {verdict:<11} {cause}" for verdict, cause, count in shown)
        if omitted:
            lines.append(
                f"{sum(count for *_, count in omitted):>7,}  with {format_count(len(omitted), 'other cause')}"
            )
        return lines

    def _format_speedup_lines(self) -> list[str]:
        if not (self.gpu_speedup and self.call_speedup):
            return []
        means = f"{format_ratio(self.gpu_speedup)} on the GPU, {format_ratio(self.call_speedup)} per call"
        fractions = ", ".join(f"fast_{p} {fraction:.1%}" for p, fraction in self.fast_p.items())
        return [f"Geometric mean speedup of the correct pairs: {means}.", f"By GPU time: {fractions}."]


def summarize_batch(summaries: Iterable[ResultSummary]) -> BatchSummary:
    summaries = list(summaries)
    correct = [summary for summary in summaries if not summary.cause]
    devices = sorted({summary.checked_on for summary in summaries})
    separate_devices = devices if len(devices) > 1 else []
    comparable = [] if separate_devices else correct
    gpu_speedups = [summary.gpu_speedup for summary in comparable if summary.gpu_speedup]
    call_speedups = [summary.call_speedup for summary in comparable if summary.call_speedup]
    fast_counts = {
        p: sum(ratio > p for ratio in gpu_speedups) if p else len(correct)
        for p in FAST_P
        if gpu_speedups or not p
    }
    causes = Counter((summary.verdict, summary.cause) for summary in summaries if summary.cause)
    return BatchSummary(
        Counter(summary.verdict for summary in summaries),
        geometric_mean(gpu_speedups) if gpu_speedups else None,
        geometric_mean(call_speedups) if call_speedups else None,
        {p: count / len(summaries) for p, count in fast_counts.items() if summaries},
        [(*key, count) for key, count in causes.most_common()],
        {
            name: summarize_batch(summary for summary in summaries if summary.checked_on == name)
            for name in separate_devices
        },
    )
