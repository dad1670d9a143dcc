"""Launches one kernel repeatedly, so that NVML's device-wide counters describe that kernel."""

import math
from collections.abc import Callable
from time import perf_counter

import torch

from kernelpair.analysis.occupancy import WARP_THREADS
from kernelpair.model.measurements import Kernel, Replay
from kernelpair.nvml import gpm
from kernelpair.nvml.sampler import Sampler
from kernelpair.worker.adapters import cuda_graphs

WARMUP_S, WINDOW_S = 0.22, 0.22
TARGET_LAUNCH_US, MAX_REPEAT_COUNT = 4000, 400


def replay_kernel(graph: torch.cuda.CUDAGraph, kernel: Kernel, gpu: Sampler, footprint_bytes: int) -> Replay:
    assert kernel.first_launch_index is not None and kernel.gpu_time_us
    repeat_count = max(1, min(MAX_REPEAT_COUNT, int(TARGET_LAUNCH_US * kernel.launches / kernel.gpu_time_us)))
    periods_s: list[float] = []
    with cuda_graphs.extract_kernel(graph, kernel.first_launch_index, kernel.grid, repeat_count) as launch:
        _launch_repeatedly(launch, WARMUP_S)
        activity = gpm.measure_activity(gpu, lambda: periods_s.append(_launch_repeatedly(launch, WINDOW_S)))
    if activity.sm_pct is None or activity.warps_pct is None:
        raise RuntimeError("NVML returned no counters")
    properties = torch.cuda.get_device_properties()
    return Replay(
        period_us=periods_s[0] / repeat_count * 1e6,
        warps_per_sm=math.prod(kernel.grid)
        * kernel.threads_per_block
        / WARP_THREADS
        / properties.multi_processor_count,
        sm_activity_pct=activity.sm_pct,
        warps_pct=activity.warps_pct,
        tensor_pct=activity.tensor_pct,
        dram_pct=activity.dram_pct,
        peak_dram_bytes_per_s=gpm.query_peak_dram_bytes_per_s(gpu),
        footprint_bytes=footprint_bytes,
        l2_bytes=properties.L2_cache_size,
    )


def _launch_repeatedly(launch: Callable[[], object], duration_s: float) -> float:
    """Call `launch` repeatedly for `duration_s`, and return the mean seconds per call."""
    started_s, launch_count = perf_counter(), 0
    while (elapsed_s := perf_counter() - started_s) < duration_s:
        launch()
        torch.cuda.synchronize()
        launch_count += 1
    return elapsed_s / launch_count
