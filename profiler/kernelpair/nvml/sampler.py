"""Samples the NVML counters of one GPU. An unsupported counter is None."""

from collections.abc import Callable, Collection
from typing import Any, TypeVar

import pynvml

from kernelpair.model.measurements import GpuSample

T = TypeVar("T")

# Idle clocks and clocks that a user has set do not count as throttling.
_THROTTLE_REASONS = (
    pynvml.nvmlClocksEventReasonSwPowerCap
    | pynvml.nvmlClocksEventReasonHwSlowdown
    | pynvml.nvmlClocksEventReasonSwThermalSlowdown
    | pynvml.nvmlClocksEventReasonHwThermalSlowdown
    | pynvml.nvmlClocksEventReasonHwPowerBrakeSlowdown
)


def try_query(read: Callable[[], T]) -> T | None:
    try:
        return read()
    except pynvml.NVMLError:
        return None


def get_driver_version() -> str | None:
    def read() -> str:
        pynvml.nvmlInit()
        return str(pynvml.nvmlSystemGetDriverVersion())

    return try_query(read)


def count_other_processes(listed_pids: Collection[int], own_pids: Collection[int]) -> int:
    """Return how many of `listed_pids` are not in `own_pids`.

    In a container, NVML may report the host's process ids. If no id matches, only the processes in excess of
    `len(own_pids)` are counted.
    """
    return max(0, len(listed_pids) - (sum(pid in own_pids for pid in listed_pids) or len(own_pids)))


class Sampler:
    def __init__(self, handle: Any) -> None:
        self.handle = handle

    @staticmethod
    def open(uuid: str | None) -> "Sampler | None":
        """Return the sampler of the GPU with `uuid`, or None. NVML and CUDA index devices differently."""
        if uuid is None or get_driver_version() is None:
            return None
        handle = try_query(lambda: pynvml.nvmlDeviceGetHandleByUUID(uuid))
        return None if handle is None else Sampler(handle)

    def read(self) -> GpuSample:
        """Return the current counters. The caller sets `time_s`."""
        gpu = self.handle
        return GpuSample(
            time_s=0,
            utilization_pct=try_query(lambda: pynvml.nvmlDeviceGetUtilizationRates(gpu).gpu),
            sm_clock_mhz=try_query(lambda: pynvml.nvmlDeviceGetClockInfo(gpu, pynvml.NVML_CLOCK_SM)),
            power_w=try_query(self._read_power_w),
            temperature_c=try_query(
                lambda: pynvml.nvmlDeviceGetTemperature(gpu, pynvml.NVML_TEMPERATURE_GPU)
            ),
            memory_used_bytes=try_query(lambda: pynvml.nvmlDeviceGetMemoryInfo(gpu).used),
            throttled=self.is_throttled(),
        )

    def is_throttled(self) -> bool | None:
        return try_query(
            lambda: bool(pynvml.nvmlDeviceGetCurrentClocksEventReasons(self.handle) & _THROTTLE_REASONS)
        )

    def list_process_ids(self) -> list[int]:
        processes = try_query(lambda: pynvml.nvmlDeviceGetComputeRunningProcesses(self.handle))
        return [process.pid for process in processes or ()]

    def _read_power_w(self) -> float | None:
        # The default power query averages over one second, which is longer than most phases.
        (field,) = pynvml.nvmlDeviceGetFieldValues(self.handle, [pynvml.NVML_FI_DEV_POWER_INSTANT])
        return field.value.uiVal / 1000 if field.nvmlReturn == pynvml.NVML_SUCCESS else None
