"""The CSVs with several rows for each pair: implementations, samples, kernels, allocations and findings."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from kernelpair.analysis import roofline
from kernelpair.analysis.findings import Finding, detect_findings
from kernelpair.analysis.gpm_metrics import GpmMetrics, compute_gpm_metrics
from kernelpair.analysis.kernels import count_launches, create_time_share_getter, shorten_kernel_name
from kernelpair.analysis.occupancy import (
    compute_grid_limited_pct,
    compute_kernel_occupancy,
    compute_wave_count,
)
from kernelpair.analysis.speedup import PERCENTILE_RANKS, compute_percentiles
from kernelpair.analysis.timings import CallTimeSplit, split_call_time
from kernelpair.model.measurements import Allocation, Kernel, MemoryUse
from kernelpair.model.pair import Side
from kernelpair.model.result import Result
from kernelpair.model.timing import Contender, Metric, SideTiming, SustainedRun
from kernelpair.reporting.csv_tables.columns import (
    LOCATION_COLUMNS,
    OCCUPANCY_COLUMNS,
    PAIR_COLUMNS,
    Column,
    nest_columns,
)
from kernelpair.reporting.ncu import build_ncu_command


@dataclass(frozen=True)
class SideRow:
    result: Result
    timing: SideTiming
    percentiles_us: dict[Metric, dict[int, float]]
    memory: MemoryUse | None


class SampleRow(NamedTuple):
    result: Result
    side: Contender
    metric: Metric
    round_index: int
    time_us: float
    call_count: int
    is_throttled: bool


@dataclass(frozen=True)
class KernelRow:
    result: Result
    kernel: Kernel
    time_share: float | None


@dataclass(frozen=True)
class AllocationRow:
    result: Result
    side: Side
    allocation: Allocation


@dataclass(frozen=True)
class FindingRow:
    result: Result
    rank: int
    finding: Finding


def list_side_rows(result: Result) -> Iterator[SideRow]:
    memory_by_side = {Contender(use.side): use for use in result.memory}
    for timing in result.timed_sides:
        percentiles_us = {
            each: compute_percentiles(series.times_us)
            for each in Metric
            if (series := timing.get_series(each))
        }
        yield SideRow(result, timing, percentiles_us, memory_by_side.get(timing.side))


def list_sample_rows(result: Result) -> Iterator[SampleRow]:
    for timing in result.timed_sides:
        for metric in Metric:
            if series := timing.get_series(metric):
                throttled, call_count = set(series.throttled), series.calls_per_sample
                for index, time_us in enumerate(series.times_us):
                    yield SampleRow(
                        result, timing.side, metric, index, time_us, call_count, index in throttled
                    )


def list_kernel_rows(result: Result) -> Iterator[KernelRow]:
    get_time_share = create_time_share_getter(result)
    return (KernelRow(result, kernel, get_time_share(kernel)) for kernel in result.kernels)


def list_allocation_rows(result: Result) -> Iterator[AllocationRow]:
    return (AllocationRow(result, use.side, each) for use in result.memory for each in use.allocations)


def list_finding_rows(result: Result) -> Iterator[FindingRow]:
    return (FindingRow(result, rank, finding) for rank, finding in enumerate(detect_findings(result), 1))


def _get_percentile_us(row: SideRow, metric: Metric, percent: int) -> float | None:
    return row.percentiles_us.get(metric, {}).get(percent)


_SPLIT_COLUMNS: list[Column[CallTimeSplit]] = [
    Column("kernels_us", lambda split: split.kernels_us),
    Column("copies_us", lambda split: split.copies_us),
    Column("gaps_us", lambda split: split.gaps_us),
]
_SUSTAINED_COLUMNS: list[Column[SustainedRun]] = [
    Column("sustained_call_us", lambda run: run.call_us),
    Column("power_w", lambda run: run.power_w),
    Column("energy_uj", lambda run: run.energy_uj),
    Column("sm_clock_mhz", lambda run: run.sm_clock_mhz),
    Column("temperature_c", lambda run: run.temperature_c),
    Column("sustained_throttled", lambda run: run.throttled),
]
_MEMORY_COLUMNS: list[Column[MemoryUse]] = [
    Column("peak_bytes", lambda use: use.peak_bytes),
    Column("inputs_bytes", lambda use: use.inputs_bytes),
    Column("weights_bytes", lambda use: use.weights_bytes),
    Column("outputs_bytes", lambda use: use.outputs_bytes),
    Column("temporaries_bytes", lambda use: use.temporaries_bytes),
    Column("growth_bytes", lambda use: use.growth_bytes),
]
_METRICS_COLUMNS: list[Column[GpmMetrics]] = [
    Column("measured_occupancy_pct", lambda metrics: metrics.occupancy_pct),
    Column("sm_activity_pct", lambda metrics: metrics.sm_activity_pct),
    Column("tensor_activity_pct", lambda metrics: metrics.tensor_pct),
    Column("dram_bytes_per_s", lambda metrics: metrics.dram_bytes_per_s),
]

SIDE_COLUMNS: list[Column[SideRow]] = [
    *nest_columns(lambda row: row.result.pair, PAIR_COLUMNS),
    Column("side", lambda row: row.timing.side),
    *(
        Column(f"{metric}_p{percent}_us", partial(_get_percentile_us, metric=metric, percent=percent))
        for metric in Metric
        for percent in PERCENTILE_RANKS
    ),
    *nest_columns(lambda row: split_call_time(row.timing), _SPLIT_COLUMNS),
    Column("launches", lambda row: count_launches(row.result, row.timing.side)),
    Column("compile_us", lambda row: row.timing.compile_us),
    Column("first_call_us", lambda row: row.timing.first_call_us),
    *nest_columns(lambda row: row.timing.sustained, _SUSTAINED_COLUMNS),
    Column("roofline_pct", lambda row: roofline.compute_efficiency_pct(row.result, row.timing.side)),
    *nest_columns(lambda row: row.memory, _MEMORY_COLUMNS),
]
SAMPLE_COLUMNS: list[Column[SampleRow]] = [
    *nest_columns(lambda row: row.result.pair, PAIR_COLUMNS),
    Column("side", lambda row: row.side),
    Column("timer", lambda row: row.metric),
    Column("round", lambda row: row.round_index),
    Column("time_us", lambda row: row.time_us),
    Column("calls", lambda row: row.call_count),
    Column("throttled", lambda row: row.is_throttled),
]
KERNEL_COLUMNS: list[Column[KernelRow]] = [
    *nest_columns(lambda row: row.result.pair, PAIR_COLUMNS),
    Column("side", lambda row: row.kernel.side),
    Column("kernel", lambda row: shorten_kernel_name(row.kernel.name)),
    Column("launches", lambda row: row.kernel.launches),
    Column("gpu_time_us", lambda row: row.kernel.gpu_time_us),
    Column("share_pct", lambda row: row.time_share and 100 * row.time_share),
    Column("grid_x", lambda row: row.kernel.grid[0]),
    Column("grid_y", lambda row: row.kernel.grid[1]),
    Column("grid_z", lambda row: row.kernel.grid[2]),
    Column("threads_per_block", lambda row: row.kernel.threads_per_block),
    Column("registers_per_thread", lambda row: row.kernel.registers_per_thread),
    Column("shared_bytes", lambda row: row.kernel.shared_bytes),
    Column("local_bytes_per_thread", lambda row: row.kernel.local_bytes_per_thread),
    *nest_columns(
        lambda row: compute_kernel_occupancy(row.kernel, row.result.device.model), OCCUPANCY_COLUMNS
    ),
    Column("grid_fill_pct", lambda row: compute_grid_limited_pct(row.kernel, row.result.device.model)),
    Column("waves", lambda row: compute_wave_count(row.kernel, row.result.device.model)),
    Column("tuned", lambda row: row.kernel.autotune_config),
    *nest_columns(lambda row: compute_gpm_metrics(row.kernel, row.result.device.model), _METRICS_COLUMNS),
    *nest_columns(lambda row: row.kernel.location, LOCATION_COLUMNS),
    Column("ncu_command", lambda row: build_ncu_command(row.result, row.kernel)),
    Column("full_name", lambda row: row.kernel.name),
]
ALLOCATION_COLUMNS: list[Column[AllocationRow]] = [
    *nest_columns(lambda row: row.result.pair, PAIR_COLUMNS),
    Column("side", lambda row: row.side),
    Column("size_bytes", lambda row: row.allocation.size_bytes),
    Column("made_at", lambda row: row.allocation.allocated_at),
    Column("freed_at", lambda row: row.allocation.freed_at),
    *nest_columns(lambda row: row.allocation.location, LOCATION_COLUMNS),
]
FINDING_COLUMNS: list[Column[FindingRow]] = [
    *nest_columns(lambda row: row.result.pair, PAIR_COLUMNS),
    Column("rank", lambda row: row.rank),
    Column("rule", lambda row: row.finding.rule),
    Column("finding", lambda row: row.finding.title),
    Column("evidence", lambda row: row.finding.evidence),
    Column("next_step", lambda row: row.finding.next_step),
    Column("kernel", lambda row: row.finding.kernel and shorten_kernel_name(row.finding.kernel.name)),
    *nest_columns(lambda row: row.finding.location, LOCATION_COLUMNS),
]
