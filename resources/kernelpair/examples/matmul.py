"""A tiled matmul against cuBLAS.

Its tiles use so much shared memory that few blocks fit on an SM. Low occupancy is normal for a
matmul: the pipelined loads, not other warps, hide the latency.
"""

import torch
import triton
import triton.language as tl
from torch import nn


class Model(nn.Module):
    def forward(self, a, b):
        return a @ b


@triton.jit
def matmul(a_ptr, b_ptr, out_ptr, N: tl.constexpr, K: tl.constexpr, TILE: tl.constexpr):
    STEP: tl.constexpr = 64
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, K, STEP):
        inner = start + tl.arange(0, STEP)
        a = tl.load(a_ptr + rows * K + inner[None, :])
        b = tl.load(b_ptr + inner[:, None] * N + columns)
        total = tl.dot(a, b, total)
    tl.store(out_ptr + rows * N + columns, total.to(tl.float16))


class ModelNew(nn.Module):
    def forward(self, a, b):
        (m, k), n = a.shape, b.shape[1]
        out = a.new_empty(m, n)
        matmul[(m // 128, n // 128)](a, b, out, n, k, TILE=128, num_warps=8, num_stages=3)
        return out


def get_inputs():
    return [torch.randn(1024, 512).half(), torch.randn(512, 1024).half()]
