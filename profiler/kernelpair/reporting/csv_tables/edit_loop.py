"""The CSVs of tuning configurations, sweeps, rankings, revisions and comparisons."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from kernelpair.analysis.regression import GATE_METRICS, Comparison
from kernelpair.analysis.speedup import Speedup
from kernelpair.analysis.sweep import Curve, Point, group_curves
from kernelpair.analysis.timings import compute_call_speedup, compute_gpu_speedup
from kernelpair.analysis.tuning import compute_occupancy_pct, get_attempt_role, rank_attempts
from kernelpair.model.pair import ABSENT, Pair
from kernelpair.model.result import Result
from kernelpair.model.timing import Contender
from kernelpair.model.tuning import STAGES, WARPS, Attempt, format_config
from kernelpair.reporting.comparison_text import describe_caveats
from kernelpair.reporting.csv_tables.columns import PAIR_COLUMNS, Column, nest_columns
from kernelpair.reporting.ranking import RankedKernel, rank_kernels
from kernelpair.reporting.result_summary import ResultSummary, summarize_result


@dataclass(frozen=True)
class ConfigRow:
    result: Result
    attempt: Attempt


@dataclass(frozen=True)
class SweepRow:
    curve: Curve
    point: Point
    is_past_crossover: bool


@dataclass(frozen=True)
class RankingRow:
    reference_number: int
    rank: int
    ranked: RankedKernel[Pair]


@dataclass(frozen=True)
class RevisionRow:
    result: Result
    summary: ResultSummary
    run_id: int
    is_pinned: bool


def list_config_rows(result: Result) -> Iterator[ConfigRow]:
    return (ConfigRow(result, attempt) for attempt in rank_attempts(result))


def list_sweep_rows(results: Iterable[Result]) -> Iterator[SweepRow]:
    for curve in group_curves(results):
        crossover_sizes = {each.above for each in curve.crossovers}
        yield from (SweepRow(curve, point, point.size in crossover_sizes) for point in curve.points)


def list_ranking_rows(results: Iterable[Result]) -> Iterator[RankingRow]:
    # Ranking needs all results at once, so their sources are dropped to bound the memory.
    summaries = (
        (Pair(each.pair.name, each.pair.file, ABSENT, ABSENT, each.pair.row), summarize_result(each))
        for each in results
    )
    for reference_number, ranking in enumerate(rank_kernels(summaries), 1):
        yield from (RankingRow(reference_number, rank, each) for rank, each in enumerate(ranking, 1))


_SUMMARY_COLUMNS: list[Column[ResultSummary]] = [
    Column("verdict", lambda summary: summary.verdict),
    Column("checked_on", lambda summary: summary.checked_on),
    Column("kernel_gpu_us", lambda summary: summary.kernel_us),
    Column("kernel_call_us", lambda summary: summary.kernel_call_us),
    Column("gpu_speedup", lambda summary: summary.gpu_speedup),
    Column("call_speedup", lambda summary: summary.call_speedup),
]
_CHANGE_COLUMNS: list[Column[Speedup]] = [
    Column("old_us", lambda speedup: speedup.reference_us),
    Column("new_us", lambda speedup: speedup.kernel_us),
    Column("change_pct", lambda speedup: speedup.ratio and 100 * (1 / speedup.ratio - 1)),
    Column("conclusion", lambda speedup: speedup.conclusion),
]

CONFIG_COLUMNS: list[Column[ConfigRow]] = [
    *nest_columns(lambda row: row.result.pair, PAIR_COLUMNS),
    Column("kernel", lambda row: row.result.tuning and row.result.tuning.kernel),
    Column("config", lambda row: format_config(row.attempt.config)),
    Column("num_warps", lambda row: row.attempt.config.get(WARPS)),
    Column("num_stages", lambda row: row.attempt.config.get(STAGES)),
    Column("status", lambda row: row.attempt.status),
    Column("role", lambda row: get_attempt_role(row.result, row.attempt)),
    Column("reason", lambda row: row.attempt.reason),
    Column("theoretical_occupancy_pct", lambda row: compute_occupancy_pct(row.result, row.attempt)),
    Column("registers_per_thread", lambda row: row.attempt.registers_per_thread),
    Column("shared_bytes", lambda row: row.attempt.shared_bytes),
    Column("local_bytes_per_thread", lambda row: row.attempt.local_bytes_per_thread),
    Column("gpu_time_us", lambda row: row.attempt.gpu_time_us),
    Column("calls", lambda row: row.attempt.calls),
]
SWEEP_COLUMNS: list[Column[SweepRow]] = [
    *nest_columns(lambda row: row.point.result.pair, PAIR_COLUMNS),
    Column("axis", lambda row: row.curve.axis),
    Column("size", lambda row: row.point.size),
    Column("dtype", lambda row: row.curve.dtype),
    Column("inputs", lambda row: " ".join(map(str, row.point.result.inputs))),
    Column("verdict", lambda row: row.point.status),
    Column("reason", lambda row: (outcome := row.point.result.outcome) and outcome.reason),
    Column("gpu_speedup", lambda row: (speedup := compute_gpu_speedup(row.point.result)) and speedup.ratio),
    Column("call_speedup", lambda row: (speedup := compute_call_speedup(row.point.result)) and speedup.ratio),
    Column(
        "gpu_conclusion",
        lambda row: (speedup := compute_gpu_speedup(row.point.result)) and speedup.conclusion,
    ),
    Column("reference_gpu_us", lambda row: row.point.get_time_us(Contender.REFERENCE)),
    Column("kernel_gpu_us", lambda row: row.point.get_time_us(Contender.KERNEL)),
    Column("reference_bytes_per_s", lambda row: row.point.compute_bytes_per_s(Contender.REFERENCE)),
    Column("kernel_bytes_per_s", lambda row: row.point.compute_bytes_per_s(Contender.KERNEL)),
    Column("is_past_crossover", lambda row: row.is_past_crossover),
]
RANKING_COLUMNS: list[Column[RankingRow]] = [
    *nest_columns(lambda row: row.ranked.kernel, PAIR_COLUMNS),
    Column("module", lambda row: row.reference_number),
    Column("rank", lambda row: row.rank),
    Column("over_best", lambda row: row.ranked.slowdown_vs_best),
    *nest_columns(lambda row: row.ranked.summary, _SUMMARY_COLUMNS),
]
REVISION_COLUMNS: list[Column[RevisionRow]] = [
    *nest_columns(lambda row: row.result.pair, PAIR_COLUMNS),
    Column("run", lambda row: row.run_id),
    Column("started_at", lambda row: row.result.started_at),
    Column("pinned", lambda row: row.is_pinned),
    *nest_columns(lambda row: row.summary, _SUMMARY_COLUMNS),
    Column("reason", lambda row: row.result.outcome and row.result.outcome.reason),
]
COMPARISON_COLUMNS: list[Column[Comparison]] = [
    *nest_columns(lambda comparison: comparison.pair, PAIR_COLUMNS),
    Column("passes", lambda comparison: comparison.passes),
    Column("finding", lambda comparison: comparison.finding),
    Column("old_verdict", lambda comparison: (old := comparison.old) and old.outcome and old.outcome.verdict),
    Column("new_verdict", lambda comparison: (new := comparison.new) and new.outcome and new.outcome.verdict),
    *(
        column
        for metric in GATE_METRICS
        for column in nest_columns(
            partial(Comparison.compute_speedup, metric=metric), _CHANGE_COLUMNS, f"{metric}_"
        )
    ),
    Column("interleaved", lambda comparison: comparison.is_interleaved),
    Column("caveats", lambda comparison: " ".join(describe_caveats(comparison))),
]
