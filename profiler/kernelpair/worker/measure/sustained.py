"""Runs a variant continuously, to measure its time and power under sustained load."""

from collections.abc import Iterable
from statistics import fmean
from time import perf_counter

from kernelpair.model.measurements import GpuSample
from kernelpair.model.timing import SustainedRun
from kernelpair.nvml.sampler import Sampler
from kernelpair.worker.measure.rounds import Runner

BATCH_S = 0.025
SETTLING_FRACTION = 0.3
"""The initial part of the run that is discarded.

Clocks and power respond to a new load with a delay, and NVML reports them a further 0.1 s later.
"""


def measure_sustained(runner: Runner, duration_s: float, gpu: Sampler | None) -> SustainedRun:
    call_count, started_s = max(1, int(BATCH_S / runner.estimate_s)), perf_counter()
    batch_times_s: list[float] = []
    samples: list[GpuSample] = []
    while (elapsed_s := perf_counter() - started_s) < duration_s or not batch_times_s:
        batch_s = runner.measure_wall_time_s(call_count, cool_down=False)
        if elapsed_s >= duration_s * SETTLING_FRACTION:
            batch_times_s.append(batch_s)
            samples += [gpu.read()] if gpu else []
    return SustainedRun(
        round(elapsed_s, 3),
        fmean(batch_times_s) / call_count * 1e6,
        power_w=_compute_mean(sample.power_w for sample in samples),
        sm_clock_mhz=_compute_mean(sample.sm_clock_mhz for sample in samples),
        temperature_c=_compute_mean(sample.temperature_c for sample in samples[-1:]),
        throttled=any(sample.throttled for sample in samples),
    )


def _compute_mean(readings: Iterable[float | None]) -> float | None:
    values = [reading for reading in readings if reading is not None]
    return fmean(values) if values else None
