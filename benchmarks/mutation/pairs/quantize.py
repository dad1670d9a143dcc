"""Dynamic quantization: scales each row so that its largest magnitude is 448, the limit of e4m3."""

import torch
import triton
import triton.language as tl
from torch import nn

INPUT_DTYPE = torch.float32
OUTPUT_DTYPE = torch.float32


@triton.jit
def quantize_kernel(x_ptr, y_ptr, column_count, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    columns = tl.arange(0, BLOCK)
    mask = columns < column_count
    x = tl.load(x_ptr + row * column_count + columns, mask=mask, other=0.0).to(tl.float32)
    scale = tl.maximum(tl.max(tl.abs(x), axis=0), 1e-4) / 448.0
    y = tl.minimum(tl.maximum(x / scale, -448.0), 448.0)
    tl.store(y_ptr + row * column_count + columns, y, mask=mask)


class Model(nn.Module):
    def forward(self, x):
        x = x.float()
        scale = x.abs().amax(dim=1, keepdim=True).clamp(min=1e-4) / 448.0
        return (x / scale).clamp(-448.0, 448.0).to(OUTPUT_DTYPE)


class ModelNew(nn.Module):
    def forward(self, x):
        row_count, column_count = x.shape
        y = torch.empty(x.shape, dtype=OUTPUT_DTYPE, device=x.device)
        block = triton.next_power_of_2(column_count)
        quantize_kernel[(row_count,)](x.contiguous(), y, column_count, BLOCK=block)
        return y


def get_inputs():
    return [torch.randn(7, 115).to(INPUT_DTYPE)]


def get_init_inputs():
    return []
