"""A layer norm over rows of any length, in three passes."""

import torch
import triton
import triton.language as tl
from torch import nn


class Model(nn.LayerNorm):
    pass


@triton.jit
def kernel(x_ptr, weight_ptr, bias_ptr, out_ptr, width, eps, BLOCK: tl.constexpr):
    row = tl.program_id(0) * width
    sums, squares = tl.zeros((BLOCK,), tl.float32), tl.zeros((BLOCK,), tl.float32)
    for start in range(0, width, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        sums += tl.load(x_ptr + row + columns, columns < width, 0)
    mean = tl.sum(sums) / width
    for start in range(0, width, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        x = tl.where(columns < width, tl.load(x_ptr + row + columns, columns < width) - mean, 0)
        squares += x * x
    scale = tl.rsqrt(tl.sum(squares) / width + eps)
    for start in range(0, width, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        inside = columns < width
        x = (tl.load(x_ptr + row + columns, inside) - mean) * scale
        y = x * tl.load(weight_ptr + columns, inside) + tl.load(bias_ptr + columns, inside)
        tl.store(out_ptr + row + columns, y, inside)


class ModelNew(nn.LayerNorm):
    def forward(self, x):
        out = torch.empty_like(x)
        kernel[(len(x),)](x, self.weight, self.bias, out, x.shape[1], self.eps, BLOCK=512, num_warps=4)
        return out


def get_inputs():
    return [torch.randn(2048, 4096)]


def get_init_inputs():
    return [4096]
