"""Flushes the L2 cache by reading a buffer. Writing would leave dirty lines for the next kernel to evict.

Lines loaded with `evict_last`, as in Inductor's kernels, survive any number of normal loads and are evicted
only by other `evict_last` loads. So the first blocks load with that policy too, and later blocks reset those
lines to normal priority.
"""

import torch
import triton
import triton.language as tl

FLUSH_KERNEL_NAME = "kernelpair_flush_l2"
_BLOCK = 8192
_LINE = tl.constexpr(32)
_MAKE_PLAIN = tl.constexpr("applypriority.global.L2::evict_normal [$1], 128; mov.u32 $0, 0;")


@triton.jit  # type: ignore[untyped-decorator]
def kernelpair_flush_l2(data: tl.tensor, block: tl.constexpr, has_priorities: tl.constexpr) -> None:
    number, sixth = tl.program_id(0), tl.num_programs(0) // 6
    own = data + number * block + tl.arange(0, block)
    if has_priorities and number < sixth:
        total = tl.sum(tl.load(own, eviction_policy="evict_last"))
    else:
        total = tl.sum(tl.load(own))
    tl.store(data, total, mask=total != 0)  # never true, but it keeps the loads from being optimised away
    earlier = number - 3 * sixth  # further back than the GPU holds blocks at once
    if has_priorities and (earlier >= 0) & (earlier < sixth):
        lines = data + earlier * block + tl.arange(0, block // _LINE) * _LINE
        tl.inline_asm_elementwise(_MAKE_PLAIN, "=r,l", [lines], tl.int32, is_pure=False, pack=1)


class L2Flusher:
    """Flushes the L2 cache when called. Its kernel also marks the start of each call in a trace."""

    def __init__(self) -> None:
        gpu = torch.cuda.get_device_properties()
        block_count = 3 * gpu.L2_cache_size // (4 * _BLOCK)
        self._arguments = (
            torch.zeros(block_count * _BLOCK, dtype=torch.int32, device="cuda"),
            _BLOCK,
            gpu.major >= 8,
        )
        compiled = kernelpair_flush_l2[(1,)](*self._arguments, num_warps=8)
        self._launch_all_blocks, self._launch_one_block = compiled[(block_count, 1, 1)], compiled[(1, 1, 1)]

    def __call__(self, cold: bool = True) -> None:
        """Flush the cache, or if `cold` is false, launch one block that only marks the trace."""
        (self._launch_all_blocks if cold else self._launch_one_block)(*self._arguments)
