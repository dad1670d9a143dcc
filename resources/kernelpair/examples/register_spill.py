"""A correct kernel that is slow because of register spills.

One warp holds a whole row of 16,384 values, which is 512 for each thread. A thread has at most 255
registers, so the rest spill to local memory. Set `num_warps=16` and run it again.
"""

import torch
import triton
import triton.language as tl
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        return torch.log_softmax(x, dim=1)


@triton.jit
def log_softmax(x_ptr, out_ptr, WIDTH: tl.constexpr):
    start = tl.program_id(0) * WIDTH
    logits = tl.load(x_ptr + start + tl.arange(0, WIDTH))
    shifted = logits - tl.max(logits)
    tl.store(out_ptr + start + tl.arange(0, WIDTH), shifted - tl.log(tl.sum(tl.exp(shifted))))


class ModelNew(nn.Module):
    def forward(self, x):
        rows, width = x.shape
        out = x.new_empty(rows, width)
        log_softmax[(rows,)](x, out, width, num_warps=1)
        return out


def get_inputs():
    return [torch.randn(128, 16384)]
