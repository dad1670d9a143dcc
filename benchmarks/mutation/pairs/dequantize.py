"""Dequantization with one scale for each group of 32 columns. The last group is partial."""

import torch
import triton
import triton.language as tl
from torch import nn

INPUT_DTYPE = torch.float32
OUTPUT_DTYPE = torch.float32


@triton.jit
def dequantize_kernel(codes_ptr, scale_ptr, y_ptr, column_count, group_count, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    columns = tl.arange(0, BLOCK)
    mask = columns < column_count
    codes = tl.load(codes_ptr + row * column_count + columns, mask=mask).to(tl.float32)
    scale = tl.load(scale_ptr + row * group_count + columns // 32, mask=mask)
    y = codes * scale
    tl.store(y_ptr + row * column_count + columns, y, mask=mask)


class Model(nn.Module):
    def forward(self, codes, scale):
        return (codes.float() * scale.repeat_interleave(32, dim=1)[:, : codes.shape[1]]).to(OUTPUT_DTYPE)


class ModelNew(nn.Module):
    def forward(self, codes, scale):
        row_count, column_count = codes.shape
        y = torch.empty(codes.shape, dtype=OUTPUT_DTYPE, device=codes.device)
        codes, scale, block = codes.contiguous(), scale.contiguous(), triton.next_power_of_2(column_count)
        dequantize_kernel[(row_count,)](codes, scale, y, column_count, scale.shape[1], BLOCK=block)
        return y


def get_inputs():
    return [torch.randn(7, 150).to(INPUT_DTYPE), torch.rand(7, 5)]


def get_init_inputs():
    return []
