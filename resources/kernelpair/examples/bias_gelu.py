"""A fused kernel that is faster than its reference.

Eager PyTorch runs this GELU as a chain of small kernels, and each one reads and writes the whole tensor.
The Triton kernel reads it once and writes it once.
"""

import torch
import triton
import triton.language as tl
from torch import nn


class Model(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.bias = nn.Parameter(torch.randn(features))

    def forward(self, x):
        x = x + self.bias
        return 0.5 * x * (1 + torch.tanh(0.7978845608 * (x + 0.044715 * x**3)))


@triton.jit
def bias_gelu(x_ptr, bias_ptr, out_ptr, FEATURES: tl.constexpr):
    columns = tl.arange(0, FEATURES)
    offsets = tl.program_id(0) * FEATURES + columns
    x = tl.load(x_ptr + offsets) + tl.load(bias_ptr + columns)
    # (1 + tanh(u)) / 2 is sigmoid(2u)
    inner = 0.7978845608 * (x + 0.044715 * x * x * x)
    tl.store(out_ptr + offsets, x * tl.sigmoid(2 * inner))


class ModelNew(Model):
    def forward(self, x):
        rows, features = x.shape
        out = torch.empty_like(x)
        bias_gelu[(rows,)](x, self.bias, out, features, num_warps=8)
        return out


def get_inputs():
    return [torch.randn(512, 4096)]


def get_init_inputs():
    return [4096]
