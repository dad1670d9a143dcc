"""Sixteen blocks loop over everything. Mended, each chunk has a block."""

import torch
import triton
import triton.language as tl

MENDED = False


@triton.jit
def scale(x_ptr, y_ptr, chunks, BLOCK: tl.constexpr):
    for chunk in range(tl.program_id(0), chunks, tl.num_programs(0)):
        i = chunk * BLOCK + tl.arange(0, BLOCK)
        tl.store(y_ptr + i, 2 * tl.load(x_ptr + i))


class Model(torch.nn.Module):
    def forward(self, x):
        return 2 * x


class ModelNew(torch.nn.Module):
    def forward(self, x):
        y, chunks = torch.empty_like(x), x.numel() // 2048
        scale[(chunks if MENDED else 16,)](x, y, chunks, 2048)
        return y


def get_inputs():
    return [torch.rand(4096, 4096)]
