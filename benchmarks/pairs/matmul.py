"""A masked matmul, with its tiles visited in groups."""

import torch
import triton
import triton.language as tl
from torch import nn


class Model(nn.Module):
    def forward(self, a, b):
        return a @ b


@triton.jit
def kernel(a_ptr, b_ptr, out_ptr, m, n, k, ROWS: tl.constexpr, COLUMNS: tl.constexpr, STEP: tl.constexpr):
    per_group = 8 * tl.cdiv(n, COLUMNS)
    first = tl.program_id(0) // per_group * 8
    height = min(tl.cdiv(m, ROWS) - first, 8)
    rows = (first + tl.program_id(0) % per_group % height) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = tl.program_id(0) % per_group // height * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, k, STEP):
        inner = start + tl.arange(0, STEP)
        a = tl.load(a_ptr + rows * k + inner[None, :], (rows < m) & (inner[None, :] < k), 0)
        b = tl.load(b_ptr + inner[:, None] * n + columns, (inner[:, None] < k) & (columns < n), 0)
        total = tl.dot(a, b, total)
    tl.store(out_ptr + rows * n + columns, total, (rows < m) & (columns < n))


class ModelNew(nn.Module):
    def forward(self, a, b):
        (m, k), n = a.shape, b.shape[1]
        out = a.new_empty(m, n)

        def grid(meta):
            return (triton.cdiv(m, meta["ROWS"]) * triton.cdiv(n, meta["COLUMNS"]),)

        kernel[grid](a, b, out, m, n, k, ROWS=64, COLUMNS=64, STEP=32, num_warps=4, num_stages=3)
        return out


def get_inputs():
    return [torch.randn(2048, 2048).half(), torch.randn(2048, 2048).half()]
