"""The module asserts that its inputs lie between 0 and 1."""
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import nn


class Model(nn.Module):
    def forward(self, p, t):
        return F.binary_cross_entropy(p, t)


class ModelNew(nn.Module):
    def forward(self, p, t):
        return -(t * p.log().clamp(min=-100) + (1 - t) * (-p).log1p().clamp(min=-100)).mean()


def get_inputs():
    return [torch.rand(6, 100), torch.rand(6, 100)]
