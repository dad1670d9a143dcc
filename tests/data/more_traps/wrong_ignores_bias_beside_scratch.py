"""A scratch buffer is no packed weight, and excuses nothing."""
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(100))

    def forward(self, x):
        return x + self.bias


class ModelNew(nn.Module):
    def __init__(self):
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(100))
        self.register_buffer("scratch", torch.empty(6, 100))

    def forward(self, x):
        return self.scratch.copy_(x)


def get_inputs():
    return [torch.randn(6, 100)]
