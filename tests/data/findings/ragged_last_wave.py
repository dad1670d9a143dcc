"""144 tiles, of which an SM holds one, on 132 SMs. Mended, the tiles are a quarter the size."""

import torch
import triton
import triton.language as tl

MENDED = False


@triton.jit
def matmul(a_ptr, b_ptr, c_ptr, N: tl.constexpr, K: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, PRECISION: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        k = start + tl.arange(0, BK)
        a = tl.load(a_ptr + rows[:, None] * K + k[None, :])
        b = tl.load(b_ptr + k[:, None] * N + columns[None, :])
        total = tl.dot(a, b, total, input_precision=PRECISION)
    tl.store(c_ptr + rows[:, None] * N + columns[None, :], total)


class Model(torch.nn.Module):
    def forward(self, a, b):
        return a @ b


class ModelNew(torch.nn.Module):
    def forward(self, a, b):
        (m, k), n = a.shape, b.shape[1]
        c = a.new_empty(m, n)
        rows, columns, warps = (64, 128, 4) if MENDED else (128, 256, 8)
        matmul[(m // rows, n // columns)](a, b, c, n, k, rows, columns, 64, "ieee", num_warps=warps, num_stages=3)
        return c


def get_inputs():
    return [torch.randn(1536, 2048).half(), torch.randn(2048, 3072).half()]
