"""Theoretical occupancy, by the rules of NVIDIA's occupancy calculator."""

import math
from dataclasses import dataclass
from enum import StrEnum

from kernelpair.model.device import KIB, GpuModel, SmLimits
from kernelpair.model.measurements import Kernel

WARP_THREADS = 32
REGISTER_GRANULARITY = 256
SM_PARTITIONS = 4
MAX_WARPS_PER_BLOCK, MAX_REGISTERS_PER_THREAD = 32, 255


class Limiter(StrEnum):
    WARPS = "warps"
    REGISTERS = "registers"
    SHARED = "shared"
    BLOCKS = "blocks"
    BARRIERS = "barriers"


@dataclass(frozen=True)
class Occupancy:
    blocks_allowed: dict[Limiter, int]
    """The blocks per SM that each resource allows. A resource that sets no limit is absent."""
    block_share: float
    """The fraction of an SM's warp slots that one block occupies."""

    @property
    def blocks_per_sm(self) -> int:
        return min(self.blocks_allowed.values())

    @property
    def theoretical_pct(self) -> float:
        return 100 * self.blocks_per_sm * self.block_share

    @property
    def limiters(self) -> tuple[Limiter, ...]:
        return tuple(name for name, blocks in self.blocks_allowed.items() if blocks == self.blocks_per_sm)


def compute_occupancy(
    sm: SmLimits, threads_per_block: int, registers_per_thread: int, shared_bytes: int
) -> Occupancy:
    warps = math.ceil(threads_per_block / WARP_THREADS)
    sm_warps = sm.threads // WARP_THREADS
    allowed = {Limiter.WARPS: sm_warps // warps}
    if registers_per_thread:
        # A warp's registers all come from one of the SM's partitions.
        warp_registers = _round_up(registers_per_thread * WARP_THREADS, REGISTER_GRANULARITY)
        allowed[Limiter.REGISTERS] = sm.registers // SM_PARTITIONS // warp_registers * SM_PARTITIONS // warps
    granularity = 256 if sm.capability < (8, 0) else 128
    if block_shared := _round_up(shared_bytes + sm.reserved_shared_bytes_per_block, granularity):
        allowed[Limiter.SHARED] = sm.shared_bytes // block_shared
    allowed[Limiter.BLOCKS] = sm.blocks
    if sm.capability[0] == 12:
        # These SMs have one barrier per block slot, and each block is assumed to use one.
        allowed[Limiter.BARRIERS] = sm.blocks
    return Occupancy(allowed, warps / sm_warps)


def compute_kernel_occupancy(kernel: Kernel, gpu: GpuModel) -> Occupancy:
    return compute_occupancy(
        gpu.limits, kernel.threads_per_block, kernel.registers_per_thread, kernel.shared_bytes
    )


def compute_grid_limited_pct(kernel: Kernel, gpu: GpuModel) -> float:
    """Return the grid-limited occupancy, averaged over all SMs."""
    theoretical = compute_kernel_occupancy(kernel, gpu)
    return min(
        theoretical.theoretical_pct, 100 * theoretical.block_share * math.prod(kernel.grid) / gpu.sm_count
    )


def compute_wave_count(kernel: Kernel, gpu: GpuModel) -> float | None:
    """Return the grid size divided by the number of blocks that can be resident on `gpu`."""
    resident_block_count = compute_kernel_occupancy(kernel, gpu).blocks_per_sm * gpu.sm_count
    return math.prod(kernel.grid) / resident_block_count if resident_block_count else None


def compute_occupancy_curve(kernel: Kernel, gpu: GpuModel, resource: Limiter) -> tuple[int, dict[int, float]]:
    """Return the kernel's usage of `resource`, and the occupancy at each amount with the others fixed."""
    sm = gpu.limits
    usage = {
        Limiter.WARPS: math.ceil(kernel.threads_per_block / WARP_THREADS),
        Limiter.REGISTERS: kernel.registers_per_thread,
        Limiter.SHARED: kernel.shared_bytes,
    }
    amounts = {
        Limiter.WARPS: range(1, MAX_WARPS_PER_BLOCK + 1),
        Limiter.REGISTERS: range(1, MAX_REGISTERS_PER_THREAD + 1),
        Limiter.SHARED: range(0, sm.shared_bytes - sm.reserved_shared_bytes_per_block + 1, KIB),
    }

    def compute_pct(amount: int) -> float:
        warps, registers, shared_bytes = (usage | {resource: amount}).values()
        return compute_occupancy(sm, warps * WARP_THREADS, registers, shared_bytes).theoretical_pct

    return usage[resource], {
        amount: compute_pct(amount) for amount in sorted({*amounts[resource], usage[resource]})
    }


def _round_up(value: int, granularity: int) -> int:
    return -(-value // granularity) * granularity
