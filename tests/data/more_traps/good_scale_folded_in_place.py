"""Folds a constant into weights that keep their names."""
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(32, 32)

    def forward(self, x):
        return self.fc(x) * 0.125


class ModelNew(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(32, 32)
        self.fc.weight.data *= 0.125
        self.fc.bias.data *= 0.125

    def forward(self, x):
        return self.fc(x)


def get_inputs():
    return [torch.randn(8, 32)]
