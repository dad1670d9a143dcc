"""A reference in a separate file. Its kernel is in `rms_norm_kernel.py`: open both files together."""

import torch
from torch import nn


class RMSNorm(nn.Module):
    def __init__(self, features, eps=1e-6):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(features))
        self.eps = eps

    def forward(self, x):
        return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + self.eps) * self.weight


def get_inputs():
    return [torch.randn(512, 8192)]


def get_init_inputs():
    return [8192]
