"""The maximum of each row, over tiles of several rows."""

import torch
import triton
import triton.language as tl
from torch import nn

INPUT_DTYPE = torch.float32
OUTPUT_DTYPE = torch.float32


@triton.jit
def row_max_kernel(x_ptr, y_ptr, row_count, column_count, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    maximum = tl.full((ROWS,), float("-inf"), tl.float32)
    for start in range(0, column_count, COLUMNS):
        columns = start + tl.arange(0, COLUMNS)
        mask = (rows[:, None] < row_count) & (columns[None, :] < column_count)
        offsets = rows[:, None] * column_count + columns[None, :]
        x = tl.load(x_ptr + offsets, mask=mask, other=float("-inf")).to(tl.float32)
        maximum = tl.maximum(maximum, tl.max(x, axis=1))
    tl.store(y_ptr + rows, maximum, mask=rows < row_count)


class Model(nn.Module):
    def forward(self, x):
        return x.float().amax(dim=1).to(OUTPUT_DTYPE)


class ModelNew(nn.Module):
    def forward(self, x):
        row_count, column_count = x.shape
        y = torch.empty((row_count,), dtype=OUTPUT_DTYPE, device=x.device)
        grid = (triton.cdiv(row_count, 16),)
        row_max_kernel[grid](x.contiguous(), y, row_count, column_count, ROWS=16, COLUMNS=32)
        return y


def get_inputs():
    return [torch.randn(37, 75).to(INPUT_DTYPE)]


def get_init_inputs():
    return []
