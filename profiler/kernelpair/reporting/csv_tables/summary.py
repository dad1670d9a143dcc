"""The summary CSV, which has one row for each pair. New columns are appended."""

from functools import partial

from kernelpair.analysis import roofline
from kernelpair.analysis.findings import detect_findings
from kernelpair.analysis.kernels import count_launches, find_main_kernel, shorten_kernel_name
from kernelpair.analysis.occupancy import Occupancy, compute_kernel_occupancy
from kernelpair.analysis.speedup import Speedup
from kernelpair.analysis.timings import (
    compute_speedup_over,
    count_throttled_rounds,
    get_median_us,
    get_side_timing,
)
from kernelpair.model.measurements import Kernel
from kernelpair.model.outcome import Outcome
from kernelpair.model.pair import Side
from kernelpair.model.result import Result
from kernelpair.model.roofline import Work
from kernelpair.model.timing import Contender, Metric
from kernelpair.reporting.csv_tables.columns import OCCUPANCY_COLUMNS, PAIR_COLUMNS, Column, nest_columns

_METRICS = (Metric.GPU, Metric.CALL)
_SIDES = (Contender.REFERENCE, Contender.KERNEL)
_EXTRA_SPEEDUP_PREFIXES = {
    Contender.REFERENCE_TF32: "tf32_",
    Contender.COMPILE: "compile_",
    Contender.MAX_AUTOTUNE: "max_autotune_",
    Contender.REFERENCE_GRAPH: "graph_",
    Contender.BASELINE: "baseline_",
}
_OUTCOME_COLUMNS: list[Column[Outcome]] = [
    Column("verdict", lambda outcome: outcome.verdict),
    Column("blame", lambda outcome: outcome.blame),
    Column("reason", lambda outcome: outcome.reason),
]
_RATIO_COLUMNS: list[Column[Speedup]] = [Column("speedup", lambda speedup: speedup.ratio)]
_CONFIDENCE_COLUMNS: list[Column[Speedup]] = [
    Column("conclusion", lambda speedup: speedup.ratio and speedup.conclusion),
    Column("speedup_low", lambda speedup: speedup.interval and speedup.interval[0]),
    Column("speedup_high", lambda speedup: speedup.interval and speedup.interval[1]),
]
_KERNEL_COLUMNS: list[Column[Kernel]] = [
    Column("main_kernel", lambda kernel: shorten_kernel_name(kernel.name)),
    Column("registers_per_thread", lambda kernel: kernel.registers_per_thread),
    Column("shared_bytes", lambda kernel: kernel.shared_bytes),
]
_WORK_COLUMNS: list[Column[Work]] = [
    Column("operations", lambda work: work.operations),
    Column("least_bytes", lambda work: work.min_bytes),
]
_BOUND_COLUMNS: list[Column[roofline.RooflineBound]] = [
    Column("least_us", lambda bound: bound.least_us),
    Column("bound_by", lambda bound: "memory" if bound.is_memory_bound else "arithmetic"),
]


def _create_speedup_columns(other: Contender, columns: list[Column[Speedup]]) -> list[Column[Result]]:
    prefix, created = _EXTRA_SPEEDUP_PREFIXES.get(other, ""), list[Column[Result]]()
    for metric in _METRICS:
        get_speedup = partial(compute_speedup_over, other=other, metric=metric)
        created += nest_columns(get_speedup, columns, f"{prefix}{metric}_")
    return created


def _create_median_column(side: Contender, metric: Metric) -> Column[Result]:
    return Column(f"{side}_{metric}_us", lambda result: get_median_us(result, side, metric))


def _get_peak_bytes(result: Result, side: Side) -> int | None:
    return next((use.peak_bytes for use in result.memory if use.side is side), None)


def _get_compile_us(result: Result, side: Contender) -> float | None:
    return timing.compile_us if (timing := get_side_timing(result, side)) else None


def _get_first_call_us(result: Result, side: Contender) -> float | None:
    return timing.first_call_us if (timing := get_side_timing(result, side)) else None


def _compute_main_occupancy(result: Result) -> Occupancy | None:
    return (
        compute_kernel_occupancy(kernel, result.device.model)
        if (kernel := find_main_kernel(result))
        else None
    )


def _format_skipped_checks(result: Result) -> str:
    return "; ".join(f"{probe.name}: {probe.detail}" for probe in result.skipped_checks)


SUMMARY_COLUMNS: list[Column[Result]] = [
    *nest_columns(lambda result: result.pair, PAIR_COLUMNS),
    *nest_columns(lambda result: result.outcome, _OUTCOME_COLUMNS),
    Column("checked_on", lambda result: result.device.checked_on),
    *_create_speedup_columns(Contender.REFERENCE, _RATIO_COLUMNS),
    *_create_speedup_columns(Contender.REFERENCE, _CONFIDENCE_COLUMNS),
    *(_create_median_column(side, metric) for metric in Metric for side in _SIDES),
    Column("gpu_timer", lambda result: result.timing and result.timing.gpu_timer),
    Column("throttled_rounds", lambda result: result.timing and count_throttled_rounds(result)),
    Column("other_processes", lambda result: result.timing and result.other_processes),
    Column("precision", lambda result: result.timing and str(result.timing.precision)),
    Column("uses_tf32", lambda result: result.uses_tf32),
    Column("backward", lambda result: result.has_backward),
    *(Column(f"{side}_launches", partial(count_launches, side=side)) for side in _SIDES),
    *(Column(f"{side}_peak_bytes", partial(_get_peak_bytes, side=side)) for side in Side),
    *(Column(f"{side}_compile_us", partial(_get_compile_us, side=side)) for side in _SIDES),
    *(Column(f"{side}_first_call_us", partial(_get_first_call_us, side=side)) for side in _SIDES),
    *nest_columns(find_main_kernel, _KERNEL_COLUMNS),
    *nest_columns(_compute_main_occupancy, OCCUPANCY_COLUMNS),
    Column(
        "findings", lambda result: "; ".join(dict.fromkeys(each.title for each in detect_findings(result)))
    ),
    *nest_columns(lambda result: result.work, _WORK_COLUMNS),
    *nest_columns(roofline.compute_roofline_bound, _BOUND_COLUMNS),
    *(Column(f"{side}_roofline_pct", partial(roofline.compute_efficiency_pct, side=side)) for side in _SIDES),
    *(each for other in _EXTRA_SPEEDUP_PREFIXES for each in _create_speedup_columns(other, _RATIO_COLUMNS)),
    *(_create_median_column(side, metric) for side in Contender if side.is_extra for metric in _METRICS),
    Column("architecture", lambda result: result.device.model.architecture),
    Column("setup", lambda result: str(result.pair.setup)),
    Column("unchecked_wrapper", lambda result: result.pair.unchecked_wrapper),
    Column("mended_by", lambda result: result.repair and "; ".join(result.repair.changes)),
    Column("notes", lambda result: " ".join(result.notes)),
    Column("torch", lambda result: result.versions.torch),
    Column("triton", lambda result: result.versions.triton),
    Column("started_at", lambda result: result.started_at),
    Column(
        "place",
        lambda result: str(result.settings.execution_host) if result.settings.execution_host else None,
    ),
    Column("skipped_checks", _format_skipped_checks),
]
