"""A linear layer with a bias and a leaky ReLU as its epilogue."""

import torch
import triton
import triton.language as tl
from torch import nn

INPUT_DTYPE = torch.float32
OUTPUT_DTYPE = torch.float32
WEIGHT_DTYPE = torch.float32


@triton.jit
def linear_kernel(x_ptr, weight_ptr, bias_ptr, y_ptr, m, n, k, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
    accumulator = tl.zeros((BLOCK, BLOCK), tl.float32)
    for start in range(0, k, BLOCK):
        inner = start + tl.arange(0, BLOCK)
        x = tl.load(x_ptr + rows * k + inner[None, :], mask=(rows < m) & (inner[None, :] < k), other=0.0)
        weight_mask = (inner[:, None] < k) & (columns < n)
        weight = tl.load(weight_ptr + columns * k + inner[:, None], mask=weight_mask, other=0.0)
        accumulator += tl.dot(x.to(weight.dtype), weight, input_precision="ieee")
    y = accumulator + tl.load(bias_ptr + columns, mask=columns < n).to(tl.float32)
    y = tl.where(y >= 0.0, y, 0.2 * y)
    tl.store(y_ptr + rows * n + columns, y, mask=(rows < m) & (columns < n))


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(50, 45, dtype=WEIGHT_DTYPE)

    def forward(self, x):
        return nn.functional.leaky_relu(self.linear(x.to(OUTPUT_DTYPE)), 0.2)


class ModelNew(Model):
    def forward(self, x):
        m, (n, k) = x.shape[0], self.linear.weight.shape
        y = torch.empty((m, n), dtype=OUTPUT_DTYPE, device=x.device)
        grid = (triton.cdiv(m, 32), triton.cdiv(n, 32))
        linear_kernel[grid](x.contiguous(), self.linear.weight, self.linear.bias, y, m, n, k, BLOCK=32)
        return y


def get_inputs():
    return [torch.rand(37, 50).to(INPUT_DTYPE)]


def get_init_inputs():
    return []
