"""Hardswish, which has thresholds at -3 and 3."""

import torch
import triton
import triton.language as tl
from torch import nn

INPUT_DTYPE = torch.float32
OUTPUT_DTYPE = torch.float32


@triton.jit
def hardswish_kernel(x_ptr, y_ptr, element_count, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = offsets < element_count
    x = tl.load(x_ptr + offsets, mask=mask).to(tl.float32)
    gate = tl.minimum(tl.maximum(x + 3.0, 0.0), 6.0)
    y = x * (gate / 6.0)
    tl.store(y_ptr + offsets, y, mask=mask)


class Model(nn.Module):
    def forward(self, x):
        return nn.functional.hardswish(x.float()).to(OUTPUT_DTYPE)


class ModelNew(nn.Module):
    def forward(self, x):
        y = torch.empty(x.shape, dtype=OUTPUT_DTYPE, device=x.device)
        hardswish_kernel[(triton.cdiv(x.numel(), 512),)](x.contiguous(), y, x.numel(), BLOCK=512)
        return y


def get_inputs():
    return [torch.rand(7, 201).to(INPUT_DTYPE)]


def get_init_inputs():
    return []
