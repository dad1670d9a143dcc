"""Summarizes one result in sentences."""

import math
from collections import Counter

from kernelpair.analysis import roofline
from kernelpair.analysis.findings import detect_findings
from kernelpair.analysis.formatting import (
    format_bytes,
    format_count,
    format_duration,
    format_large_number,
    format_rate,
)
from kernelpair.analysis.gpm_metrics import compute_gpm_metrics
from kernelpair.analysis.kernels import count_launches, find_main_kernel, shorten_kernel_name
from kernelpair.analysis.occupancy import (
    Occupancy,
    compute_grid_limited_pct,
    compute_kernel_occupancy,
    compute_wave_count,
)
from kernelpair.model.device import GpuModel
from kernelpair.model.measurements import Kernel
from kernelpair.model.outcome import Verdict
from kernelpair.model.result import Result
from kernelpair.model.timing import Contender
from kernelpair.reporting.timing_text import format_timing_lines, format_timing_warnings
from kernelpair.reporting.tuning_text import describe_tuning_outcome, format_attempt_counts


def format_result_lines(result: Result) -> list[str]:
    """Return the lines that follow the verdict: skipped checks, times, the main kernel and the findings."""
    lines = format_skipped_checks(result) + format_timing_lines(result) + format_timing_warnings(result)
    if repair := result.repair:
        lines.append(f"Passes every check once repaired: {'; '.join(repair.changes)}")
    if result.is_sound and (kernel := find_main_kernel(result)):
        lines.append(_describe_occupancy(kernel, result.device.model))
    lines += [describe_roofline(result), *(_describe_replay(result, each) for each in result.kernels)]
    ranked_findings = detect_findings(result)
    if result.settings.inspect:
        lines += (f"{rank}. {finding}" for rank, finding in enumerate(ranked_findings, 1))
    else:
        lines += (f"{finding.title}. {finding.evidence}" for finding in ranked_findings[:1])
    if result.settings.tune:
        lines += [
            format_attempt_counts(result),
            *(result.tuning.fixed_parameter_notes if result.tuning else ()),
        ]
        lines.append(describe_tuning_outcome(result))
    return list(filter(None, lines))


def format_skipped_checks(result: Result) -> list[str]:
    """Return a sentence for each reason that checks were skipped, with their names."""
    names_by_reason: dict[str, list[str]] = {}
    for probe in result.skipped_checks:
        names_by_reason.setdefault(probe.detail, []).append(probe.name)
    return [f"Skipped: {'; '.join(names)}. {reason}" for reason, names in names_by_reason.items()]


def format_limiters(occupancy: Occupancy) -> str:
    return ", ".join(occupancy.limiters)


def format_verdict_counts(counts: Counter[Verdict]) -> str:
    return ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in Verdict if counts[verdict])


def describe_grid(kernel: Kernel, gpu: GpuModel) -> str:
    occupancy = compute_kernel_occupancy(kernel, gpu)
    text = (
        f"It launches {format_count(math.prod(kernel.grid), 'block')} of {kernel.threads_per_block} threads, "
        f"and each of the {gpu.sm_count} SMs can hold {occupancy.blocks_per_sm}."
    )
    if compute_grid_limited_pct(kernel, gpu) < occupancy.theoretical_pct:
        return f"{text} That is too few blocks to fill the GPU."
    wave_count = compute_wave_count(kernel, gpu) or 0
    return f"{text} That makes {wave_count:,.1f} waves." if wave_count > 1 else text


def describe_roofline(result: Result) -> str:
    if (work := result.work) is None:
        return ""
    text = (
        f"The reference does {format_large_number(work.operations)} operations, "
        f"and must move {format_bytes(work.min_bytes)}."
    )
    bound, efficiency_pct = (
        roofline.compute_roofline_bound(result),
        roofline.compute_efficiency_pct(result, Contender.KERNEL),
    )
    if bound and efficiency_pct:
        resource = "memory" if bound.is_memory_bound else "arithmetic"
        text += f" The roofline bound is {format_duration(bound.least_us)}, set by {resource}:"
        text += f" {efficiency_pct:.0f}% of the kernel's time."
    return text


def describe_main_cause(result: Result) -> str:
    """Return the launch count of each implementation, and the finding with the most impact."""
    sentences = []
    reference_count, kernel_count = (
        count_launches(result, each) for each in (Contender.REFERENCE, Contender.KERNEL)
    )
    if reference_count is not None and kernel_count is not None:
        launches = format_count(reference_count, "GPU kernel")
        sentences.append(
            f"Per call, the reference launches {launches} and your implementation {kernel_count}."
        )
    sentences += (f"{finding.title}. {finding.evidence}" for finding in detect_findings(result)[:1])
    return " ".join(sentences)


def get_untimed_reason(result: Result) -> str:
    if not result.device.is_gpu:
        return "Nothing was timed: the pair ran on Triton's interpreter, not on a GPU."
    if result.outcome is None or result.outcome.verdict is Verdict.CORRECT:
        return ""
    return "Nothing was timed, because the kernel did not pass the check."


def _describe_occupancy(kernel: Kernel, gpu: GpuModel) -> str:
    occupancy = compute_kernel_occupancy(kernel, gpu)
    text = (
        f"{shorten_kernel_name(kernel.name)}: {kernel.registers_per_thread} registers, "
        f"{occupancy.theoretical_pct:.0f}% occupancy"
    )
    return f"{text}, limited by {format_limiters(occupancy)}" if occupancy.theoretical_pct < 100 else text


def _describe_replay(result: Result, kernel: Kernel) -> str:
    if (metrics := compute_gpm_metrics(kernel, result.device.model)) is None:
        return ""
    parts = [] if metrics.occupancy_pct is None else [f"{metrics.occupancy_pct:.0f}% achieved occupancy"]
    parts.append(f"SMs {metrics.sm_activity_pct:.0f}% active")
    if metrics.tensor_pct and metrics.tensor_pct >= 1:
        parts.append(f"tensor cores {metrics.tensor_pct:.0f}% active")
    if metrics.dram_bytes_per_s:
        parts.append(f"DRAM at {format_rate(metrics.dram_bytes_per_s, 'B')}")
    return f"{shorten_kernel_name(kernel.name)}, measured: {', '.join(parts)}"
