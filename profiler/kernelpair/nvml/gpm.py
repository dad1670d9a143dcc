"""NVML's GPU performance monitoring (GPM), on Hopper and newer. It needs no profiling privileges."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import pynvml

from kernelpair.nvml.sampler import Sampler, try_query

_METRICS = (
    pynvml.NVML_GPM_METRIC_SM_UTIL,
    pynvml.NVML_GPM_METRIC_SM_OCCUPANCY,
    pynvml.NVML_GPM_METRIC_ANY_TENSOR_UTIL,
    pynvml.NVML_GPM_METRIC_DRAM_BW_UTIL,
)


@dataclass(frozen=True)
class GpmActivity:
    """Utilization percentages of the whole GPU."""

    sm_pct: float | None
    warps_pct: float | None
    tensor_pct: float | None
    dram_pct: float | None


def is_supported(gpu: Sampler) -> bool:
    return bool(try_query(lambda: pynvml.nvmlGpmQueryDeviceSupport(gpu.handle).isSupportedDevice))


def measure_activity(gpu: Sampler, work: Callable[[], object]) -> GpmActivity:
    """Return the GPU's utilization while `work` runs.

    The counters lag by up to 0.2 s, so the same workload must already have run for that long.
    """
    request = pynvml.c_nvmlGpmMetricsGet_t(
        version=pynvml.NVML_GPM_METRICS_GET_VERSION, numMetrics=len(_METRICS)
    )
    for slot, metric in zip(request.metrics, _METRICS, strict=False):
        slot.metricId = metric
    request.sample1, request.sample2 = samples = pynvml.nvmlGpmSampleAlloc(), pynvml.nvmlGpmSampleAlloc()
    try:
        pynvml.nvmlGpmSampleGet(gpu.handle, samples[0])
        work()
        pynvml.nvmlGpmSampleGet(gpu.handle, samples[1])
        pynvml.nvmlGpmMetricsGet(request)
    finally:
        for sample in samples:
            pynvml.nvmlGpmSampleFree(sample)
    metrics = request.metrics[: len(_METRICS)]
    return GpmActivity(
        *(None if each.nvmlReturn or math.isnan(each.value) else round(each.value, 3) for each in metrics)
    )


def query_peak_dram_bytes_per_s(gpu: Sampler) -> float | None:
    """Return the bandwidth that `dram_pct` is relative to. DRAM transfers twice per clock cycle."""

    def read() -> float:
        clock_mhz = pynvml.nvmlDeviceGetMaxClockInfo(gpu.handle, pynvml.NVML_CLOCK_MEM)
        return float(2e6 * clock_mhz * pynvml.nvmlDeviceGetMemoryBusWidth(gpu.handle) / 8)

    return try_query(read)
