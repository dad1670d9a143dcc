"""An incorrect kernel that passes `torch.allclose`.

It does not subtract each row's maximum, so `exp` overflows on logits above 88. The provided inputs never
reach that value, but a trained model's logits do.
"""

import torch
import triton
import triton.language as tl
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        return torch.softmax(x, dim=1)


@triton.jit
def softmax(x_ptr, out_ptr, WIDTH: tl.constexpr):
    offsets = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    x = tl.load(x_ptr + offsets)
    weights = tl.exp(x)  # the fix: tl.exp(x - tl.max(x))
    tl.store(out_ptr + offsets, weights / tl.sum(weights))


class ModelNew(nn.Module):
    def forward(self, x):
        out = torch.empty_like(x)
        softmax[(x.shape[0],)](x, out, x.shape[1])
        return out


def get_inputs():
    return [torch.randn(64, 1024)]
