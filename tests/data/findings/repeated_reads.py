"""One pass for the sum of squares, and one to scale by it. Mended, the row is loaded once."""

import torch
import triton
import triton.language as tl

MENDED = False


@triton.jit
def two_passes(x_ptr, y_ptr, width, BLOCK: tl.constexpr):
    row = tl.program_id(0) * width
    squares = tl.zeros([BLOCK], tl.float32)
    for start in range(0, width, BLOCK):
        x = tl.load(x_ptr + row + start + tl.arange(0, BLOCK))
        squares += x * x
    scale = tl.rsqrt(tl.sum(squares))
    for start in range(0, width, BLOCK):
        i = start + tl.arange(0, BLOCK)
        tl.store(y_ptr + row + i, scale * tl.load(x_ptr + row + start + tl.arange(0, BLOCK)))


@triton.jit
def one_pass(x_ptr, y_ptr, width, BLOCK: tl.constexpr):
    i = tl.program_id(0) * width + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + i)
    tl.store(y_ptr + i, x * tl.rsqrt(tl.sum(x * x)))


class Model(torch.nn.Module):
    def forward(self, x):
        return x * x.square().sum(1, keepdim=True).rsqrt()


class ModelNew(torch.nn.Module):
    def forward(self, x):
        y, (rows, width) = torch.empty_like(x), x.shape
        (one_pass if MENDED else two_passes)[(rows,)](x, y, width, width if MENDED else 1024)
        return y


def get_inputs():
    return [torch.rand(4096, 8192)]
