"""Derives a kernel's metrics from its replay counters, and omits those that are unreliable."""

import math
from dataclasses import dataclass

from kernelpair.analysis.occupancy import compute_kernel_occupancy
from kernelpair.model.device import GpuModel
from kernelpair.model.measurements import Kernel

MIN_SM_ACTIVITY_PCT = 10
# If warps retire about as fast as an SM can launch them, the number of resident warps depends on the cache
# state, and a replay differs from an isolated call by up to 10 percentage points.
MAX_WARPS_PER_US, MAX_WARPS_PER_US_FROM_L2 = 30, 12


@dataclass(frozen=True)
class GpmMetrics:
    sm_activity_pct: float
    occupancy_pct: float | None = None
    """The achieved occupancy of the active SMs."""
    tensor_pct: float | None = None
    dram_bytes_per_s: float | None = None
    omission_reason: str = ""
    """The reason that some metrics are None."""


def compute_gpm_metrics(kernel: Kernel, gpu: GpuModel) -> GpmMetrics | None:
    if (replay := kernel.replay) is None:
        return None
    activity_pct = replay.sm_activity_pct
    if activity_pct < MIN_SM_ACTIVITY_PCT:
        return GpmMetrics(
            activity_pct, omission_reason="SM activity is too low for the counters to be reliable."
        )
    occupancy_pct = 100 * replay.warps_pct / activity_pct
    if occupancy_pct > compute_kernel_occupancy(kernel, gpu).theoretical_pct + 1:
        return GpmMetrics(
            activity_pct,
            omission_reason="The counters exceed the theoretical occupancy, so they include other work.",
        )
    dram_bytes_per_s = None
    if replay.dram_pct is not None and replay.peak_dram_bytes_per_s:
        dram_bytes_per_s = replay.dram_pct / 100 * replay.peak_dram_bytes_per_s
    # The kernel may access only part of `footprint_bytes`, in which case its DRAM traffic is low.
    traffic_bytes = math.inf if dram_bytes_per_s is None else dram_bytes_per_s * replay.period_us / 1e6
    is_in_l2 = min(replay.footprint_bytes, traffic_bytes) <= replay.l2_bytes
    max_warps_per_us = MAX_WARPS_PER_US_FROM_L2 if is_in_l2 else MAX_WARPS_PER_US
    has_short_lived_warps = replay.warps_per_sm / replay.period_us > max_warps_per_us
    reasons = (
        has_short_lived_warps and "Achieved occupancy is omitted: warps retire as fast as they launch.",
        is_in_l2 and "DRAM bandwidth is omitted: the data stays in L2 between replays.",
    )
    return GpmMetrics(
        activity_pct,
        None if has_short_lived_warps else occupancy_pct,
        replay.tensor_pct,
        None if is_in_l2 else dram_bytes_per_s,
        " ".join(reason for reason in reasons if reason),
    )
