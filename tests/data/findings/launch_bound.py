"""A launch for each row. Mended, one launch takes them all."""

import torch
import triton
import triton.language as tl

MENDED = False


@triton.jit
def scale(x_ptr, y_ptr, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + i, mask=i < n)
    tl.store(y_ptr + i, 2 * x, mask=i < n)


class Model(torch.nn.Module):
    def forward(self, x):
        return 2 * x


class ModelNew(torch.nn.Module):
    def forward(self, x):
        y = torch.empty_like(x)
        for source, target in [(x, y)] if MENDED else zip(x, y):
            scale[(source.numel() // 1024,)](source, target, source.numel(), 1024)
        return y


def get_inputs():
    return [torch.rand(64, 2**18)]
