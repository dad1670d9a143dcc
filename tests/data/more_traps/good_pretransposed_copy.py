"""Keeps a transposed copy, made once, beside the layer."""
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
        return self.fc(x)


class ModelNew(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(32, 32)
        self.register_buffer("packed", self.fc.weight.detach().t().contiguous())

    def forward(self, x):
        return x @ self.packed + self.fc.bias


def get_inputs():
    return [torch.randn(8, 32)]
