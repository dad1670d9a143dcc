"""The module gives only NaN, whatever it is given."""
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        return (x - x) / 0


class ModelNew(nn.Module):
    def forward(self, x):
        return torch.full_like(x, torch.nan)


def get_inputs():
    return [torch.randn(6, 100)]
