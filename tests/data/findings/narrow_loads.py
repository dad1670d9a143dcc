"""A stride that Triton cannot see to be 1. Mended, it can."""

import torch
import triton
import triton.language as tl

MENDED = False


@triton.jit
def scale(x_ptr, y_ptr, stride, BLOCK: tl.constexpr):
    i = (tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)) * stride
    x = tl.load(x_ptr + i)
    tl.store(y_ptr + i, 2 * x)


scale_any_stride = triton.jit(scale.fn, do_not_specialize=["stride"])


class Model(torch.nn.Module):
    def forward(self, x):
        return 2 * x


class ModelNew(torch.nn.Module):
    def forward(self, x):
        y = torch.empty_like(x)
        (scale if MENDED else scale_any_stride)[(x.numel() // 4096,)](x, y, 1, 4096)
        return y


def get_inputs():
    return [torch.randint(0, 50, (8192, 8192), dtype=torch.uint8)]
