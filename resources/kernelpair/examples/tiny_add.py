"""A launch-bound pair.

With 256 elements the GPU time is about a microsecond. The wall time is Python and launch overhead,
so no change inside the kernel can speed it up. Compare the two speedups.
"""

import torch
import triton
import triton.language as tl
from torch import nn


class Model(nn.Module):
    def forward(self, x, y):
        return torch.relu(x + y)


@triton.jit
def add_relu(x_ptr, y_ptr, out_ptr, count, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = offsets < count
    total = tl.load(x_ptr + offsets, inside) + tl.load(y_ptr + offsets, inside)
    tl.store(out_ptr + offsets, tl.maximum(total, 0.0), inside)


class ModelNew(nn.Module):
    def forward(self, x, y):
        out = torch.empty_like(x)
        add_relu[(triton.cdiv(x.numel(), 256),)](x, y, out, x.numel(), BLOCK=256)
        return out


def get_inputs():
    return [torch.randn(16, 16), torch.randn(16, 16)]
