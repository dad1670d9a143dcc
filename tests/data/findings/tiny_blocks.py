"""A block for every 64 elements. Mended, there is one for every 1,024."""

import torch
import triton
import triton.language as tl

MENDED = False


@triton.jit
def scale(x_ptr, y_ptr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y_ptr + i, 2 * tl.load(x_ptr + i))


class Model(torch.nn.Module):
    def forward(self, x):
        return 2 * x


class ModelNew(torch.nn.Module):
    def forward(self, x):
        y, block = torch.empty_like(x), 1024 if MENDED else 64
        scale[(x.numel() // block,)](x, y, block)
        return y


def get_inputs():
    return [torch.rand(2**24)]
