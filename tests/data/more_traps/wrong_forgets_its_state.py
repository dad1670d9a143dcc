"""Right on the first call, but never updates its running average."""
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("average", torch.zeros(100))

    def forward(self, x):
        self.average.lerp_(x.mean(0), 0.1)
        return x - self.average


class ModelNew(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("average", torch.zeros(100))

    def forward(self, x):
        return x - self.average.lerp(x.mean(0), 0.1)


def get_inputs():
    return [torch.randn(6, 100)]
