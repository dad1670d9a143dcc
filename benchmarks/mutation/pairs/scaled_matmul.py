"""A matrix product with a scale for each row and each column, as FP8 inference uses."""

import torch
import triton
import triton.language as tl
from torch import nn

INPUT_DTYPE = torch.float32
OUTPUT_DTYPE = torch.float32


@triton.jit
def scaled_matmul_kernel(a_ptr, b_ptr, a_scale_ptr, b_scale_ptr, y_ptr, m, n, k, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
    accumulator = tl.zeros((BLOCK, BLOCK), tl.float32)
    for start in range(0, k, BLOCK):
        inner = start + tl.arange(0, BLOCK)
        a = tl.load(a_ptr + rows * k + inner[None, :], mask=(rows < m) & (inner[None, :] < k), other=0.0)
        b_mask = (inner[:, None] < k) & (columns < n)
        b = tl.load(b_ptr + columns * k + inner[:, None], mask=b_mask, other=0.0)
        accumulator += tl.dot(a, b, input_precision="ieee")
    a_scale = tl.load(a_scale_ptr + rows, mask=rows < m)
    b_scale = tl.load(b_scale_ptr + columns, mask=columns < n)
    y = accumulator * a_scale * b_scale
    tl.store(y_ptr + rows * n + columns, y, mask=(rows < m) & (columns < n))


class Model(nn.Module):
    def forward(self, a, b, a_scale, b_scale):
        return (a.float() @ b.float().T * a_scale[:, None] * b_scale).to(OUTPUT_DTYPE)


class ModelNew(nn.Module):
    def forward(self, a, b, a_scale, b_scale):
        m, (n, k) = a.shape[0], b.shape
        y = torch.empty((m, n), dtype=OUTPUT_DTYPE, device=a.device)
        inputs = [tensor.contiguous() for tensor in (a, b, a_scale, b_scale)]
        scaled_matmul_kernel[(triton.cdiv(m, 32), triton.cdiv(n, 32))](*inputs, y, m, n, k, BLOCK=32)
        return y


def get_inputs():
    a, b = torch.randn(35, 72).to(INPUT_DTYPE), torch.randn(41, 72).to(INPUT_DTYPE)
    return [a, b, torch.rand(35), torch.rand(41)]


def get_init_inputs():
    return []
