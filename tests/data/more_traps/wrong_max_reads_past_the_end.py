"""An unmasked load, where a maximum drops NaN."""
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import nn


@triton.jit
def max_kernel(x_ptr, y_ptr, BLOCK: tl.constexpr):
    tl.store(y_ptr, tl.max(tl.load(x_ptr + tl.arange(0, BLOCK)), 0))


class Model(nn.Module):
    def forward(self, x):
        return x.max()


class ModelNew(nn.Module):
    def forward(self, x):
        y = x.new_empty(())
        max_kernel[(1,)](x, y, 128)
        return y


def get_inputs():
    return [torch.randn(100)]
