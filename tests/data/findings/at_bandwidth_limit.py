"""This finding is no fault, so here it is the mended twin that has it. The other reads its row three times."""

import torch
import triton
import triton.language as tl

MENDED = False


@triton.jit
def softmax(x_ptr, y_ptr, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * WIDTH + tl.arange(0, BLOCK)
    largest, total = -float("inf"), 0.0
    for start in range(0, WIDTH, BLOCK):
        largest = tl.maximum(largest, tl.max(tl.load(x_ptr + start + i)))
    for start in range(0, WIDTH, BLOCK):
        total += tl.sum(tl.exp(tl.load(x_ptr + start + i) - largest))
    for start in range(0, WIDTH, BLOCK):
        tl.store(y_ptr + start + i, tl.exp(tl.load(x_ptr + start + i) - largest) / total)


class Model(torch.nn.Module):
    def forward(self, x):
        return x.softmax(1)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        y, (rows, width) = torch.empty_like(x), x.shape
        softmax[(rows,)](x, y, width, width if MENDED else 512, num_warps=16 if MENDED else 4)
        return y


def get_inputs():
    return [torch.rand(4096, 16384)]
