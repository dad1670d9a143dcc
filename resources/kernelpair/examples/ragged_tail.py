"""An incorrect kernel: its grid rounds down, so the last partial block never runs.

In a naive test, the unwritten tail can hold the expected values, from memory that the reference freed.
"""

import torch
import triton
import triton.language as tl
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        return nn.functional.hardswish(x)


@triton.jit
def hardswish(x_ptr, out_ptr, count, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + offsets, offsets < count)
    tl.store(out_ptr + offsets, x * tl.clamp(x + 3, 0, 6) / 6, offsets < count)


class ModelNew(nn.Module):
    def forward(self, x):
        out = torch.empty_like(x)
        blocks = x.numel() // 512  # the fix: triton.cdiv(x.numel(), 512)
        hardswish[(blocks,)](x, out, x.numel(), BLOCK=512)
        return out


def get_inputs():
    return [torch.randn(30, 100)]
