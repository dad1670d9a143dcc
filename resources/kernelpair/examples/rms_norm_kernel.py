"""The kernel for `rms_norm_module.py`.

`RMSNormNew` replaces `RMSNorm`. It is constructed with the same arguments, and gets the same `weight`.
"""

import torch
import triton
import triton.language as tl
from torch import nn


@triton.jit
def rms_norm(x_ptr, weight_ptr, out_ptr, eps, FEATURES: tl.constexpr):
    columns = tl.arange(0, FEATURES)
    row = tl.program_id(0) * FEATURES
    x = tl.load(x_ptr + row + columns)
    scale = tl.rsqrt(tl.sum(x * x) / FEATURES + eps)
    tl.store(out_ptr + row + columns, x * scale * tl.load(weight_ptr + columns))


class RMSNormNew(nn.Module):
    def __init__(self, features, eps=1e-6):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(features))
        self.eps = eps

    def forward(self, x):
        out = torch.empty_like(x)
        rms_norm[(len(x),)](x, self.weight, out, self.eps, len(self.weight), num_warps=16)
        return out
