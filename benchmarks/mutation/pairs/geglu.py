"""GELU (tanh approximation) of each row's first half, times its second half."""

import torch
import triton
import triton.language as tl
from torch import nn

INPUT_DTYPE = torch.float32
OUTPUT_DTYPE = torch.float32


@triton.jit
def geglu_kernel(x_ptr, y_ptr, element_count, width, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = offsets < element_count
    source = offsets // width * 2 * width + offsets % width
    gate = tl.load(x_ptr + source, mask=mask).to(tl.float32)
    up = tl.load(x_ptr + source + width, mask=mask).to(tl.float32)
    inner = 0.7978845608028654 * (gate + 0.044715 * gate * gate * gate)
    y = gate * tl.sigmoid(2.0 * inner) * up
    tl.store(y_ptr + offsets, y, mask=mask)


class Model(nn.Module):
    def forward(self, x):
        gate, up = x.to(OUTPUT_DTYPE).chunk(2, dim=1)
        return nn.functional.gelu(gate, approximate="tanh") * up


class ModelNew(nn.Module):
    def forward(self, x):
        width = x.shape[1] // 2
        y = torch.empty((x.shape[0], width), dtype=OUTPUT_DTYPE, device=x.device)
        geglu_kernel[(triton.cdiv(y.numel(), 512),)](x.contiguous(), y, y.numel(), width, BLOCK=512)
        return y


def get_inputs():
    return [torch.randn(13, 182).to(INPUT_DTYPE)]


def get_init_inputs():
    return []
