"""Layer normalization with a weight and a bias."""

import torch
import triton
import triton.language as tl
from torch import nn

INPUT_DTYPE = torch.float32
OUTPUT_DTYPE = torch.float32
WEIGHT_DTYPE = torch.float32


@triton.jit
def layer_norm_kernel(x_ptr, weight_ptr, bias_ptr, y_ptr, column_count, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    columns = tl.arange(0, BLOCK)
    mask = columns < column_count
    x = tl.load(x_ptr + row * column_count + columns, mask=mask, other=0.0).to(tl.float32)
    mean = tl.sum(x, axis=0) / column_count
    centered = tl.where(mask, x - mean, 0.0)
    variance = tl.sum(centered * centered, axis=0) / column_count
    inverse_deviation = 1.0 / tl.sqrt(variance + 1e-5)
    weight = tl.load(weight_ptr + columns, mask=mask).to(tl.float32)
    bias = tl.load(bias_ptr + columns, mask=mask).to(tl.float32)
    y = centered * inverse_deviation * weight + bias
    tl.store(y_ptr + row * column_count + columns, y, mask=mask)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(100, dtype=WEIGHT_DTYPE)

    def forward(self, x):
        return self.norm(x.to(OUTPUT_DTYPE))


class ModelNew(Model):
    def forward(self, x):
        row_count, column_count = x.shape
        y = torch.empty(x.shape, dtype=OUTPUT_DTYPE, device=x.device)
        weight, bias = self.norm.weight, self.norm.bias
        layer_norm_kernel[(row_count,)](x.contiguous(), weight, bias, y, column_count, BLOCK=128)
        return y


def get_inputs():
    return [torch.rand(7, 100).to(INPUT_DTYPE)]


def get_init_inputs():
    return []
