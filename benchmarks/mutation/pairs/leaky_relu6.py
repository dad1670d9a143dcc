"""Leaky ReLU with an upper limit of 6."""

import torch
import triton
import triton.language as tl
from torch import nn

INPUT_DTYPE = torch.float32
OUTPUT_DTYPE = torch.float32


@triton.jit
def leaky_relu6_kernel(x_ptr, y_ptr, element_count, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = offsets < element_count
    x = tl.load(x_ptr + offsets, mask=mask).to(tl.float32)
    y = tl.where(x > 0.0, x, x * 0.1)
    y = tl.minimum(y, 6.0)
    tl.store(y_ptr + offsets, y, mask=mask)


class Model(nn.Module):
    def forward(self, x):
        return nn.functional.leaky_relu(x.float(), 0.1).clamp(max=6.0).to(OUTPUT_DTYPE)


class ModelNew(nn.Module):
    def forward(self, x):
        y = torch.empty(x.shape, dtype=OUTPUT_DTYPE, device=x.device)
        leaky_relu6_kernel[(triton.cdiv(x.numel(), 512),)](x.contiguous(), y, x.numel(), BLOCK=512)
        return y


def get_inputs():
    return [torch.randn(11, 123).to(INPUT_DTYPE)]


def get_init_inputs():
    return []
