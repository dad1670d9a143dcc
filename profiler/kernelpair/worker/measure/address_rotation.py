"""Rotates the addresses of tensors between timed calls.

The latency of a load depends on the L2 slice that its page maps to. That changes a 1 µs kernel by 7% and a 20
µs kernel by 2%, for as long as the tensor keeps its address. A chain of tiny kernels varies as much with the
addresses of its temporaries. Timing in many address slots removes this dependence on the allocator.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache

import torch

SLOT_COUNT = 32
PAGE_BYTES = 4096
MAX_TENSOR_COUNT = 16
MAX_COPY_BYTES = 256 * 2**20
"""The limit for all copies of one tensor."""
FREE_MEMORY_FRACTION = 0.1
MAX_TEMPORARY_BYTES = 2**20
"""Larger temporaries span enough pages to average out, and would stay reserved in the pool."""


class AddressRotation:
    def __init__(self, tensors: Iterable[torch.Tensor]) -> None:
        budget_bytes = min(4 * MAX_COPY_BYTES, int(torch.cuda.mem_get_info()[0] * FREE_MEMORY_FRACTION))
        self._relocations: list[tuple[torch.Tensor, torch.Tensor, list[torch.Tensor]]] = []
        for tensor in list(filter(_is_movable, {id(each): each for each in tensors}.values()))[
            :MAX_TENSOR_COUNT
        ]:
            stride = -(-tensor.nbytes // PAGE_BYTES) * PAGE_BYTES
            if (count := min(SLOT_COUNT, min(budget_bytes, MAX_COPY_BYTES) // stride)) > 1:
                try:
                    self._relocations.append((tensor, tensor.data, _create_copies(tensor, count, stride)))
                except torch.OutOfMemoryError:
                    break
                budget_bytes -= count * stride

    def __bool__(self) -> bool:
        return bool(self._relocations)

    @contextmanager
    def use_slot(self, slot_index: int, peak_bytes: int) -> Iterator[None]:
        """Move the tensors to `slot_index`, for calls that allocate up to `peak_bytes`.

        Of two adjacent pages, one maps to the near L2 partition and one to the far partition. Temporaries
        move at every second slot, so four slots cover each combination of near and far.
        """
        pool = _get_pool() if peak_bytes <= MAX_TEMPORARY_BYTES else None
        try:
            for tensor, _, copies in self._relocations:
                tensor.data = copies[slot_index % len(copies)]
            with (
                _allocate_after_spacer(slot_index // 2 % SLOT_COUNT * PAGE_BYTES, pool)
                if pool
                else nullcontext()
            ):
                yield
        finally:
            for tensor, original_data, _ in self._relocations:
                tensor.data = original_data


@cache
def _get_pool() -> torch.cuda.MemPool | None:
    """Return a private pool, which unlike the default pool has no free gaps that an allocation could fill.

    It is cached and never freed, because freeing a pool after the CUDA context is lost aborts the process.
    """
    try:
        with torch.cuda.use_mem_pool(pool := torch.cuda.MemPool()):
            torch.UntypedStorage(1, device="cuda")
    except RuntimeError:  # some allocator settings do not support pools
        return None
    return pool


@contextmanager
def _allocate_after_spacer(spacer_bytes: int, pool: torch.cuda.MemPool) -> Iterator[None]:
    with torch.cuda.use_mem_pool(pool, 0):
        spacer = torch.UntypedStorage(spacer_bytes, device="cuda")  # unlike a tensor, it is never filled
        yield
        del spacer


def _is_movable(tensor: torch.Tensor) -> bool:
    """Return whether `tensor` spans its storage. Views cannot move: cuDNN needs contiguous LSTM weights."""
    return (
        type(tensor) in (torch.Tensor, torch.nn.Parameter)
        and tensor.is_cuda
        and tensor.layout == torch.strided
        and not (tensor.is_quantized or tensor.is_nested or tensor.is_conj() or tensor.is_inference())
        and 0 < tensor.nbytes == tensor.untyped_storage().nbytes()
    )


def _create_copies(tensor: torch.Tensor, count: int, stride: int) -> list[torch.Tensor]:
    """Return `count` copies of `tensor` on consecutive pages, which map evenly onto the L2 slices.

    Each copy has a storage of exactly its own size.
    """
    buffer = torch.empty(count * stride + 2 * PAGE_BYTES, dtype=torch.uint8, device=tensor.device)
    first_offset = -buffer.data_ptr() % (2 * PAGE_BYTES)
    arena = buffer[first_offset : first_offset + count * stride].view(count, stride)
    arena[:, : tensor.nbytes] = arena.new_empty(0).set_(tensor.untyped_storage())
    storage, empty = arena.untyped_storage(), tensor.detach().new_empty
    return [
        empty(0).set_(storage[start : start + tensor.nbytes], 0, tensor.shape, tensor.stride())
        for start in range(first_offset, first_offset + count * stride, stride)
    ]
