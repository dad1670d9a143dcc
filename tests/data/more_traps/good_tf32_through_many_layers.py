"""TF32 truncates, so its error adds up over layers."""
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import nn


@triton.jit
def matmul_kernel(a_ptr, b_ptr, c_ptr, K: tl.constexpr, N: tl.constexpr):
    m, n, k = tl.program_id(0) * 16 + tl.arange(0, 16), tl.arange(0, N), tl.arange(0, 32)
    total = tl.zeros((16, N), tl.float32)
    for start in tl.static_range(0, K, 32):
        a = tl.load(a_ptr + m[:, None] * K + start + k[None, :])
        b = tl.load(b_ptr + (start + k[:, None]) * N + n[None, :])
        total += tl.dot(a, b)
    tl.store(c_ptr + m[:, None] * N + n[None, :], total)


class Model(nn.Module):
    def forward(self, a, b):
        for _ in range(24):
            a = a @ b
        return a


class ModelNew(nn.Module):
    def forward(self, a, b):
        for _ in range(24):
            c = torch.empty_like(a)
            matmul_kernel[(1,)](a, b, c, 32, 32)
            a = c
        return a


def get_inputs():
    return [torch.rand(16, 32), torch.rand(32, 32) / 16]
