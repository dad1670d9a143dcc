"""Measures a GPU's peak bandwidth and FLOP/s once, and caches them on disk."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from statistics import median

import torch
import triton
import triton.language as tl
from cattrs import BaseValidationError

from kernelpair.analysis.roofline import NON_MATRIX_DTYPE
from kernelpair.analysis.trace import compute_busy_us
from kernelpair.model.codec import converter
from kernelpair.model.device import Device
from kernelpair.model.paths import get_cache_directory
from kernelpair.model.roofline import Ceilings, StreamingTimes
from kernelpair.worker.adapters import cupti
from kernelpair.worker.execution import tf32
from kernelpair.worker.measure.flush import L2Flusher
from kernelpair.worker.measure.recorders import CuptiRecorder
from kernelpair.worker.measure.rounds import Runner

SIZES_BYTES = tuple(2**power for power in range(13, 31))
BLOCK_SIZES = (1024, 4096)
CALL_COUNT = 5
MATRIX_SIZES = {"bfloat16": 8192, "float16": 8192, "tf32": 8192, NON_MATRIX_DTYPE: 4096, "float64": 2048}

Timer = Callable[[Runner], float]


@triton.jit  # type: ignore[untyped-decorator]
def kernelpair_stream(
    source: tl.tensor, target: tl.tensor, block: tl.constexpr, reads: tl.constexpr, writes: tl.constexpr
) -> None:
    at = tl.program_id(0) * block + tl.arange(0, block)
    values = tl.load(source + at) if reads else at.to(tl.float32)
    if writes:
        tl.store(target + at, values)
    else:
        tl.store(target + at, values, mask=values < 0)  # never true, but it keeps the loads


def get_peak_rates(device: Device, dtype_names: Iterable[str]) -> Ceilings:
    path = get_cache_directory() / "ceilings" / f"{device.uuid}-torch-{torch.__version__}.json"
    cached = None
    with suppress(OSError, ValueError, BaseValidationError):
        cached = converter.loads(path.read_bytes(), Ceilings)
    rates = cached.operations_per_us if cached else {}
    missing = sorted({NON_MATRIX_DTYPE, *dtype_names}.intersection(MATRIX_SIZES) - rates.keys())
    if cached and not missing:
        return cached
    recorder = CuptiRecorder(L2Flusher())

    def measure_time_us(runner: Runner) -> float:
        runner.measure_wall_time_s(1)
        cupti.drain_records()
        for _ in range(CALL_COUNT):
            recorder.record(runner, cold=True)
        if (calls := recorder.drain_calls()) is None:
            raise cupti.CuptiUnavailableError("it dropped records")
        return median(map(compute_busy_us, calls))

    with cupti.attach():
        streaming = cached.streaming if cached else _measure_bandwidth(measure_time_us)
        measured = Ceilings(
            streaming,
            rates | {dtype_name: _measure_matmul_rate(dtype_name, measure_time_us) for dtype_name in missing},
        )
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(converter.dumps(measured))
    return measured


def _measure_bandwidth(measure_time_us: Timer) -> StreamingTimes:
    data = torch.rand(SIZES_BYTES[-1] // 4, device="cuda")

    def measure_best_us(size_bytes: int, reads: bool, writes: bool) -> float:
        element_count = size_bytes // 4 // (reads + writes)
        launches = (
            partial(
                kernelpair_stream[(element_count // block,)],
                data,
                data[-element_count:],
                block,
                reads,
                writes,
            )
            for block in BLOCK_SIZES
            if block <= element_count
        )
        return min(measure_time_us(Runner(launch, tf32.DISABLED_FLAGS)) for launch in launches)

    access_modes = ((False, True), (True, True), (True, False))
    return StreamingTimes(
        SIZES_BYTES, *(tuple(measure_best_us(size, *mode) for size in SIZES_BYTES) for mode in access_modes)
    )


def _measure_matmul_rate(dtype_name: str, measure_time_us: Timer) -> float:
    size, dtype = (
        MATRIX_SIZES[dtype_name],
        getattr(torch, NON_MATRIX_DTYPE if dtype_name == "tf32" else dtype_name),
    )
    a, b = torch.randn(2, size, size, dtype=dtype, device="cuda")
    flags = tf32.ENABLED_FLAGS if dtype_name == "tf32" else tf32.DISABLED_FLAGS
    return (
        2 * size**3 / min(measure_time_us(Runner(partial(torch.mm, a, other), flags)) for other in (b, b.t()))
    )
