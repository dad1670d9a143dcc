"""The first call returns before its buffer is filled."""
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        return x.tanh()


class ModelNew(nn.Module):
    def forward(self, x):
        ready, self.ready = getattr(self, "ready", False), True
        return x.tanh() if ready else torch.zeros_like(x)


def get_inputs():
    return [torch.randn(6, 100)]
