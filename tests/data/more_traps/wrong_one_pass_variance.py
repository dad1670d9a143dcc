"""E[x²] - E[x]² cancels when the mean is large."""
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import nn


@triton.jit
def row_kernel(x_ptr, y_ptr, n, BLOCK: tl.constexpr):
    r, c = tl.program_id(0), tl.arange(0, BLOCK)
    x = tl.load(x_ptr + r * n + c, mask=c < n, other=0.0)
    mean = tl.sum(x, 0) / n
    tl.store(y_ptr + r, tl.sum(x * x, 0) / n - mean * mean)


class Model(nn.Module):
    def forward(self, x):
        return x.var(1, correction=0)


class ModelNew(nn.Module):
    def forward(self, x):
        y = x.new_empty(x.shape[0])
        row_kernel[(x.shape[0],)](x, y, x.shape[1], BLOCK=128)
        return y


def get_inputs():
    return [torch.randn(6, 100) + 3000]
