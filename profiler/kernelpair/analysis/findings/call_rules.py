"""The finding rules that apply to a whole call."""

from collections.abc import Callable

from kernelpair.analysis import roofline, timings
from kernelpair.analysis.findings.finding import MIN_KERNEL_US, Finding
from kernelpair.analysis.formatting import format_bytes, format_duration
from kernelpair.analysis.kernels import create_time_share_getter, get_side_kernels, shorten_kernel_name
from kernelpair.model.pair import Side
from kernelpair.model.result import Result
from kernelpair.model.timing import Contender, Metric

BANDWIDTH_LIMIT_EFFICIENCY_PCT = 85


def detect_launch_bound(result: Result) -> Finding | None:
    busy_us, call_us = (
        timings.get_median_us(result, Contender.KERNEL, metric) for metric in (Metric.WARM, Metric.CALL)
    )
    if not (busy_us and call_us) or busy_us >= call_us / 2:
        return None
    launch_count = sum(kernel.launches for kernel in get_side_kernels(result, Contender.KERNEL))
    return Finding(
        "Launch-bound",
        f"A call takes {format_duration(call_us)}, "
        f"and keeps the GPU busy for only {format_duration(busy_us)}.",
        f"Fuse its {launch_count:,} launches into fewer, or replay the call as a CUDA graph."
        if launch_count > 1
        else "A faster kernel will not help: increase the work per call, or replay it as a CUDA graph.",
        1 - busy_us / call_us,
    )


def detect_outside_triton(result: Result) -> Finding | None:
    kernels = get_side_kernels(result, Contender.KERNEL)
    non_triton = [kernel for kernel in kernels if not kernel.listings and kernel.gpu_time_us]
    non_triton_share = sum(filter(None, map(create_time_share_getter(result), non_triton)))
    if len(non_triton) == len(kernels) or non_triton_share <= 0.5:
        return None
    largest = max(non_triton, key=lambda kernel: kernel.gpu_time_us or 0)
    return Finding(
        "Most time is outside the Triton kernels",
        f"{non_triton_share:.0%} of the kernel time is in non-Triton kernels, "
        f"led by {shorten_kernel_name(largest.name)}.",
        "Tuning the Triton kernels gains little: fuse casts, copies and other operations into them.",
        non_triton_share,
        largest,
    )


def detect_temporaries_in_memory(result: Result) -> Finding | None:
    memory = next((each for each in result.memory if each.side is Side.KERNEL), None)
    kernels, bound = get_side_kernels(result, Contender.KERNEL), roofline.compute_roofline_bound(result)
    launch_count = sum(kernel.launches for kernel in kernels)
    if not (memory and memory.temporaries_bytes and bound and result.work and bound.is_memory_bound):
        return None
    extra_bytes, min_bytes = 2 * memory.temporaries_bytes, result.work.min_bytes
    if launch_count < 2 or bound.least_us < MIN_KERNEL_US or extra_bytes < min_bytes / 2:
        return None
    return Finding(
        "Unfused kernels: intermediates in global memory",
        f"Its {launch_count:,} launches write and reread at least {format_bytes(memory.temporaries_bytes)} "
        f"of intermediates. The minimum memory traffic is {format_bytes(min_bytes)}.",
        "Fuse the kernels, so that the intermediates stay in registers.",
        min(0.5, extra_bytes / (extra_bytes + min_bytes)),
    )


def detect_at_bandwidth_limit(result: Result) -> Finding | None:
    bound, efficiency_pct = (
        roofline.compute_roofline_bound(result),
        roofline.compute_efficiency_pct(result, Contender.KERNEL) or 0,
    )
    if (
        not (bound and result.work and bound.is_memory_bound)
        or efficiency_pct < BANDWIDTH_LIMIT_EFFICIENCY_PCT
    ):
        return None
    if bound.least_us < MIN_KERNEL_US:
        return None
    return Finding(
        "Already at the bandwidth limit",
        f"Moving its {format_bytes(result.work.min_bytes)} takes {format_duration(bound.least_us)} "
        f"on this GPU, which is {efficiency_pct:.0f}% of its GPU time.",
        "Stop tuning it. To gain more, reduce memory traffic: fuse adjacent kernels or use a narrower dtype.",
        0.5,
    )


CALL_RULES: dict[str, Callable[[Result], Finding | None]] = {
    "launch_bound": detect_launch_bound,
    "outside_triton": detect_outside_triton,
    "temporaries_in_memory": detect_temporaries_in_memory,
    "at_bandwidth_limit": detect_at_bandwidth_limit,
}
"""The rules by id. An id is exported in the `rule` column, so it must not change."""
