"""RMS normalization with a weight. The conversion to FP8 saturates."""

import torch
import triton
import triton.language as tl
from torch import nn

INPUT_DTYPE = torch.float32
OUTPUT_DTYPE = torch.float32
WEIGHT_DTYPE = torch.float32


@triton.jit
def rms_norm_kernel(x_ptr, weight_ptr, y_ptr, column_count, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    columns = tl.arange(0, BLOCK)
    mask = columns < column_count
    x = tl.load(x_ptr + row * column_count + columns, mask=mask, other=0.0).to(tl.float32)
    mean_square = tl.sum(x * x, axis=0) / column_count
    weight = tl.load(weight_ptr + columns, mask=mask).to(tl.float32)
    y = x * tl.rsqrt(mean_square + 1e-6) * weight
    tl.store(y_ptr + row * column_count + columns, y, mask=mask)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(90, dtype=WEIGHT_DTYPE))

    def forward(self, x):
        x, limit = x.float(), torch.finfo(OUTPUT_DTYPE).max
        y = x * torch.rsqrt(x.square().mean(dim=1, keepdim=True) + 1e-6) * self.weight
        return y.clamp(-limit, limit).to(OUTPUT_DTYPE)


class ModelNew(Model):
    def forward(self, x):
        row_count, column_count = x.shape
        y = torch.empty(x.shape, dtype=OUTPUT_DTYPE, device=x.device)
        rms_norm_kernel[(row_count,)](x.contiguous(), self.weight, y, column_count, BLOCK=128)
        return y


def get_inputs():
    return [torch.randn(7, 90).to(INPUT_DTYPE)]


def get_init_inputs():
    return []
