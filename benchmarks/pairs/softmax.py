"""A softmax over rows of any length, in two passes."""

import torch
import triton
import triton.language as tl
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        return torch.softmax(x, -1)


@triton.jit
def kernel(x_ptr, out_ptr, width, BLOCK: tl.constexpr):
    row = tl.program_id(0) * width
    largest, total = -float("inf"), 0.0
    for start in range(0, width, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        x = tl.load(x_ptr + row + columns, columns < width, -float("inf")).to(tl.float32)
        larger = tl.maximum(largest, tl.max(x))
        total = total * tl.exp(largest - larger) + tl.sum(tl.exp(x - larger))
        largest = larger
    for start in range(0, width, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        x = tl.load(x_ptr + row + columns, columns < width).to(tl.float32)
        tl.store(out_ptr + row + columns, tl.exp(x - largest) / total, columns < width)


class ModelNew(nn.Module):
    def forward(self, x):
        out = torch.empty_like(x)
        kernel[(len(x),)](x, out, x.shape[1], BLOCK=512, num_warps=4)
        return out


def get_inputs():
    return [torch.randn(1024, 8192)]
