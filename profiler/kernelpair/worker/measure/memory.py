"""Measures the memory that each implementation holds and allocates."""

import gc
from collections.abc import Callable
from typing import Any

import torch

from kernelpair.model.measurements import MemoryUse
from kernelpair.model.pair import Side
from kernelpair.worker.tensors import collect_tensors, collect_weights, count_bytes

GROWTH_CALL_COUNT = 4


def measure_tensor_sizes(side: Side, inputs: list[Any], module: torch.nn.Module, outputs: Any) -> MemoryUse:
    return MemoryUse(
        side,
        inputs_bytes=count_bytes(collect_tensors(inputs).values()),
        weights_bytes=count_bytes(collect_weights(module).values()),
        outputs_bytes=count_bytes(collect_tensors(outputs).values()),
    )


def measure_peak_and_temporaries(call: Callable[[], object]) -> tuple[int, int]:
    """Return the peak and the temporary bytes of `call`, from the allocator's statistics."""
    torch.cuda.synchronize()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    outputs = call()
    torch.cuda.synchronize()
    peak, after = torch.cuda.max_memory_allocated(), torch.cuda.memory_allocated()
    del outputs
    return peak - before, peak - after


def measure_growth_bytes(call: Callable[[], object]) -> int:
    """Return the bytes leaked per call. Memory that garbage collection frees does not count."""
    gc.collect()
    before = torch.cuda.memory_allocated()
    for _ in range(GROWTH_CALL_COUNT):
        call()
    gc.collect()
    return max(0, torch.cuda.memory_allocated() - before) // GROWTH_CALL_COUNT
