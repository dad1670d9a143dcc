"""A fused multiply-add changes how huge scores round."""
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import nn


@triton.jit
def row_kernel(x_ptr, y_ptr, n, BLOCK: tl.constexpr):
    r, c = tl.program_id(0), tl.arange(0, BLOCK)
    x = tl.load(x_ptr + r * n + c, mask=c < n, other=-float("inf"))
    top = tl.max(x * 0.3, 0)
    e = tl.exp((x.to(tl.float64) * 0.3 - top).to(tl.float32))
    tl.store(y_ptr + r * n + c, e / tl.sum(tl.exp(x * 0.3 - top), 0), mask=c < n)


class Model(nn.Module):
    def forward(self, q, k):
        return (q @ k.t() * 0.3).softmax(1)


class ModelNew(nn.Module):
    def forward(self, q, k):
        x = q @ k.t()
        y = torch.empty_like(x)
        row_kernel[(x.shape[0],)](x, y, x.shape[1], BLOCK=128)
        return y


def get_inputs():
    return [torch.rand(6, 8), torch.rand(100, 8)]
