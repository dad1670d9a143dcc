"""Half-precision tensors, with single precision inside."""
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import nn


@triton.jit
def row_kernel(x_ptr, y_ptr, n, BLOCK: tl.constexpr):
    r, c = tl.program_id(0), tl.arange(0, BLOCK)
    x = tl.load(x_ptr + r * n + c, mask=c < n, other=0.0)
    x = x.to(tl.float32)
    d = tl.where(c < n, x - tl.sum(x, 0) / n, 0)
    tl.store(y_ptr + r * n + c, d * tl.rsqrt(tl.sum(d * d, 0) / n + 1e-5), mask=c < n)


class Model(nn.Module):
    def forward(self, x):
        return F.layer_norm(x, (100,))


class ModelNew(nn.Module):
    def forward(self, x):
        y = torch.empty_like(x)
        row_kernel[(x.shape[0],)](x, y, x.shape[1], BLOCK=128)
        return y


def get_inputs():
    return [torch.randn(6, 100).half()]
