"""A pipeline twelve rows deep, for a loop of two. Mended, there is none."""

import torch
import triton
import triton.language as tl

MENDED = False


@triton.jit
def softmax(x_ptr, y_ptr, rows, WIDTH: tl.constexpr, STAGES: tl.constexpr):
    for row in tl.range(tl.program_id(0), rows, tl.num_programs(0), num_stages=STAGES):
        i = row * WIDTH + tl.arange(0, WIDTH)
        x = tl.load(x_ptr + i)
        e = tl.exp(x - tl.max(x))
        tl.store(y_ptr + i, e / tl.sum(e))


class Model(torch.nn.Module):
    def forward(self, x):
        return x.softmax(1)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        y, (rows, width) = torch.empty_like(x), x.shape
        softmax[(rows // 2,)](x, y, rows, width, 1 if MENDED else 12, num_warps=8)
        return y


def get_inputs():
    return [torch.rand(4096, 4096)]
