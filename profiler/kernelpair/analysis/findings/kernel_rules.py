"""The finding rules that apply to one Triton kernel."""

import math
from collections.abc import Callable

from kernelpair.analysis import dataflow, instruction_stats
from kernelpair.analysis.findings.finding import Finding
from kernelpair.analysis.formatting import format_bytes, format_count
from kernelpair.analysis.kernels import get_side_kernels
from kernelpair.analysis.occupancy import Limiter, compute_kernel_occupancy, compute_wave_count
from kernelpair.model.measurements import Kernel
from kernelpair.model.result import Result
from kernelpair.model.timing import Contender

LOW_OCCUPANCY_PCT = 25
TRIGONOMETRY_STACK_BYTES = 40
"""The local memory that sin and cos use without any register spill."""
HIGH_BLOCK_RATE_PER_US = 8
"""Block launches per microsecond on one SM. An H100 SM can launch about 12."""


def detect_too_few_blocks(result: Result, kernel: Kernel) -> Finding | None:
    block_count, sm_count = math.prod(kernel.grid), result.device.model.sm_count
    if block_count > 0.6 * sm_count:
        return None
    return Finding(
        "Too few blocks for the SMs",
        f"{kernel.name} launches {format_count(block_count, 'block')}, "
        f"so {sm_count - block_count} of the {sm_count} SMs stay idle.",
        "Launch more blocks: use one per row, reduce the block size, or split the reduction dimension.",
        1 - block_count / sm_count,
    )


def detect_tiny_blocks(result: Result, kernel: Kernel) -> Finding | None:
    block_count = math.prod(kernel.grid)
    if not kernel.gpu_time_us or (compute_wave_count(kernel, result.device.model) or 0) <= 2:
        return None
    blocks_per_us = block_count * kernel.launches / kernel.gpu_time_us / result.device.model.sm_count
    if blocks_per_us < HIGH_BLOCK_RATE_PER_US:
        return None
    return Finding(
        "Too little work per block",
        f"{kernel.name} launches {block_count:,} blocks, "
        f"so each SM starts {blocks_per_us:.0f} per microsecond, which is near its maximum launch rate.",
        "Give each block more work: a larger block size, or several rows at once.",
        0.6,
    )


def detect_tail_effect(result: Result, kernel: Kernel) -> Finding | None:
    wave_count = compute_wave_count(kernel, result.device.model) or 0
    if wave_count <= 1 or (utilization := wave_count / math.ceil(wave_count)) > 0.7:
        return None
    block_count = math.prod(kernel.grid)
    return Finding(
        "Tail effect",
        f"The GPU holds {round(block_count / wave_count):,} of {kernel.name}'s {block_count:,} blocks "
        f"at once, so its last wave is {wave_count % 1:.0%} full.",
        "Use smaller blocks, or a block size that makes a whole number of waves.",
        1 - utilization,
    )


def detect_register_spills(result: Result, kernel: Kernel) -> Finding | None:
    if (local_bytes := kernel.local_bytes_per_thread or 0) <= TRIGONOMETRY_STACK_BYTES:
        return None
    return Finding(
        "Register spills",
        f"Each thread of {kernel.name} keeps {format_bytes(local_bytes)} in local memory, "
        f"in addition to its {kernel.registers_per_thread} registers.",
        "Reduce register pressure: raise num_warps, or loop over smaller blocks.",
        min(0.9, 0.3 + local_bytes / 1024),
    )


def detect_limited_by_registers(result: Result, kernel: Kernel) -> Finding | None:
    usage = f"{kernel.registers_per_thread} registers per thread"
    return _detect_low_occupancy(
        result, kernel, Limiter.REGISTERS, usage, "Raise num_warps, or use a smaller block."
    )


def detect_limited_by_shared_memory(result: Result, kernel: Kernel) -> Finding | None:
    usage = f"{format_bytes(kernel.shared_bytes)} of shared memory per block"
    return _detect_low_occupancy(
        result, kernel, Limiter.SHARED, usage, "Lower num_stages, or use a smaller block."
    )


def _detect_low_occupancy(
    result: Result, kernel: Kernel, limiter: Limiter, usage: str, next_step: str
) -> Finding | None:
    occupancy = compute_kernel_occupancy(kernel, result.device.model)
    # Tensor cores perform best with few large blocks. Higher occupancy cannot help a single-wave grid.
    if (
        instruction_stats.uses_tensor_cores(kernel)
        or (compute_wave_count(kernel, result.device.model) or 0) <= 1
    ):
        return None
    if occupancy.theoretical_pct > LOW_OCCUPANCY_PCT or limiter not in occupancy.limiters:
        return None
    return Finding(
        f"Occupancy is limited by {'registers' if limiter is Limiter.REGISTERS else 'shared memory'}",
        f"With {usage}, {kernel.name} has a theoretical occupancy of {occupancy.theoretical_pct:.0f}%, "
        "which leaves few warps to hide latency.",
        next_step,
        0.5 - occupancy.theoretical_pct / 100,
    )


def detect_repeated_reads(result: Result, kernel: Kernel) -> Finding | None:
    if len(lines := dataflow.find_repeated_loads(kernel)) < 2:
        return None
    return Finding(
        "Redundant global loads",
        f"{kernel.name} loads the same addresses {len(lines)} times, on lines {', '.join(map(str, lines))}.",
        "Load them once, in one block that covers the row. If the row is too long for that, merge passes, "
        "as an online softmax or a one-pass variance does.",
        (len(lines) - 1) / (len(lines) + 1),
        line=lines[1],
    )


def detect_double_precision(result: Result, kernel: Kernel) -> Finding | None:
    line = instruction_stats.find_float64_line(kernel)
    if line is None or any("64" in spec.dtype and "int" not in spec.dtype for spec in result.inputs):
        return None
    return Finding(
        "Arithmetic in float64",
        f"{kernel.name} computes in float64, although no input has that dtype. That is slower, "
        "and takes twice the registers.",
        "Compute in float32, unless the check then fails.",
        0.45,
        line=line,
    )


def detect_narrow_loads(result: Result, kernel: Kernel) -> Finding | None:
    load_widths = instruction_stats.find_load_widths(kernel)
    narrow_widths = {line: bits for line, bits in load_widths.items() if len(bits) >= 4 and max(bits) <= 32}
    if sum(map(sum, narrow_widths.values())) <= sum(map(sum, load_widths.values())) / 2:
        return None
    line = max(narrow_widths, key=lambda line: len(narrow_widths[line]))
    return Finding(
        "Loads are not vectorized",
        f"Each thread of {kernel.name} issues {len(narrow_widths[line])} loads "
        f"of {max(narrow_widths[line])} bits here, but one load can be 128 bits wide.",
        "If they are contiguous, let Triton prove alignment: make sizes and strides multiples of 16, "
        "drop the mask, or use tl.multiple_of.",
        0.4 - max(narrow_widths[line]) / 128,
        line=line,
    )


def detect_no_tensor_cores(result: Result, kernel: Kernel) -> Finding | None:
    line, work = instruction_stats.find_dot_line(kernel), result.work
    # Detects a matmul written as a multiply and a sum. It is the only kernel, so it must do the matrix work.
    is_manual_matmul = (
        work is not None
        and sum(work.matrix_operations.values()) > 16 * work.min_bytes
        and len(get_side_kernels(result, Contender.KERNEL)) == 1
    )
    if (line is None and not is_manual_matmul) or instruction_stats.uses_tensor_cores(kernel):
        return None
    return Finding(
        "No tensor cores in a matmul",
        f"{kernel.name} multiplies matrices, but its PTX has no tensor-core instruction.",
        "Write it with tl.dot."
        if line is None
        else 'Give tl.dot 16-bit inputs, or input_precision="tf32" or "tf32x3" if that is accurate enough.',
        0.8,
        line=line,
    )


KERNEL_RULES: dict[str, Callable[[Result, Kernel], Finding | None]] = {
    "too_few_blocks": detect_too_few_blocks,
    "tiny_blocks": detect_tiny_blocks,
    "ragged_last_wave": detect_tail_effect,
    "register_spills": detect_register_spills,
    "limited_by_registers": detect_limited_by_registers,
    "limited_by_shared_memory": detect_limited_by_shared_memory,
    "repeated_reads": detect_repeated_reads,
    "double_precision": detect_double_precision,
    "narrow_loads": detect_narrow_loads,
    "no_tensor_cores": detect_no_tensor_cores,
}
"""The rules by id. An id is exported in the `rule` column, so it must not change."""
