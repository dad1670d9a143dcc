"""tl.dot in its default TF32."""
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
        return a @ b


class ModelNew(nn.Module):
    def forward(self, a, b):
        c = a.new_empty(a.shape[0], b.shape[1])
        matmul_kernel[(a.shape[0] // 16,)](a, b, c, a.shape[1], b.shape[1])
        return c


def get_inputs():
    return [torch.randn(32, 256), torch.randn(256, 32)]
