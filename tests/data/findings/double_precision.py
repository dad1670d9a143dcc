"""Exponentials in float64, for a float32 result. Mended, they are in float32."""

import torch
import triton
import triton.language as tl

MENDED = False


@triton.jit
def squash(x_ptr, y_ptr, WIDE: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + i)
    if WIDE:
        x = x.to(tl.float64)
    tl.store(y_ptr + i, 1 / (1 + tl.exp(-1 / (1 + tl.exp(-x)))))


class Model(torch.nn.Module):
    def forward(self, x):
        return x.sigmoid().sigmoid()


class ModelNew(torch.nn.Module):
    def forward(self, x):
        y = torch.empty_like(x)
        squash[(x.numel() // 1024,)](x, y, not MENDED, 1024)
        return y


def get_inputs():
    return [torch.rand(2**24)]
