"""Softmax of each row, with a temperature."""

import torch
import triton
import triton.language as tl
from torch import nn

INPUT_DTYPE = torch.float32
OUTPUT_DTYPE = torch.float32


@triton.jit
def softmax_kernel(x_ptr, y_ptr, column_count, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    columns = tl.arange(0, BLOCK)
    mask = columns < column_count
    x = tl.load(x_ptr + row * column_count + columns, mask=mask, other=float("-inf")).to(tl.float32)
    logits = x * 1.25
    numerator = tl.exp(logits - tl.max(logits, axis=0))
    y = numerator / tl.sum(numerator, axis=0)
    tl.store(y_ptr + row * column_count + columns, y, mask=mask)


class Model(nn.Module):
    def forward(self, x):
        return torch.softmax(x.float() * 1.25, dim=1).to(OUTPUT_DTYPE)


class ModelNew(nn.Module):
    def forward(self, x):
        row_count, column_count = x.shape
        y = torch.empty(x.shape, dtype=OUTPUT_DTYPE, device=x.device)
        block = triton.next_power_of_2(column_count)
        softmax_kernel[(row_count,)](x.contiguous(), y, column_count, BLOCK=block)
        return y


def get_inputs():
    return [torch.randn(9, 53).to(INPUT_DTYPE)]


def get_init_inputs():
    return []
