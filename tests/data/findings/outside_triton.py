"""PyTorch casts on the way in and out. Mended, the kernel does."""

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
        source = x if MENDED else x.float()
        y = torch.empty_like(source)
        scale[(x.numel() // 2048,)](source, y, x.numel(), 2048)
        return y.half()


def get_inputs():
    return [torch.rand(4096, 8192).half()]
