"""The kernel's part is nothing at the default weights."""
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import nn


@triton.jit
def row_kernel(x_ptr, y_ptr, n, bias_ptr, BLOCK: tl.constexpr):
    r, c = tl.program_id(0), tl.arange(0, BLOCK)
    x = tl.load(x_ptr + r * n + c, mask=c < n, other=0.0)
    tl.store(y_ptr + r * n + c, x + tl.load(bias_ptr + c, mask=c < n), mask=c < n)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(100))

    def forward(self, x):
        return x.tanh() + self.bias


class ModelNew(nn.Module):
    def __init__(self):
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(100))

    def forward(self, x):
        y = x.tanh()
        row_kernel[(x.shape[0],)](y, y, x.shape[1], self.bias, BLOCK=128)
        return y


def get_inputs():
    return [torch.randn(6, 100)]
