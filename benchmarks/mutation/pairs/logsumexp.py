"""The logsumexp of each row, in one pass with a running maximum."""

import torch
import triton
import triton.language as tl
from torch import nn

INPUT_DTYPE = torch.float32
OUTPUT_DTYPE = torch.float32


@triton.jit
def logsumexp_kernel(x_ptr, y_ptr, column_count, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    maximum = float("-inf")
    total = 0.0
    for start in range(0, column_count, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        mask = columns < column_count
        x = tl.load(x_ptr + row * column_count + columns, mask=mask).to(tl.float32)
        x = tl.where(mask, x, float("-inf"))
        new_maximum = tl.maximum(maximum, tl.max(x, axis=0))
        total = total * tl.exp(maximum - new_maximum) + tl.sum(tl.exp(x - new_maximum), axis=0)
        maximum = new_maximum
    y = maximum + tl.log(total)
    tl.store(y_ptr + row, y)


class Model(nn.Module):
    def forward(self, x):
        return torch.logsumexp(x.float(), dim=1).to(OUTPUT_DTYPE)


class ModelNew(nn.Module):
    def forward(self, x):
        row_count, column_count = x.shape
        y = torch.empty((row_count,), dtype=OUTPUT_DTYPE, device=x.device)
        logsumexp_kernel[(row_count,)](x.contiguous(), y, column_count, BLOCK=64)
        return y


def get_inputs():
    return [torch.rand(6, 110).to(INPUT_DTYPE)]


def get_init_inputs():
    return []
