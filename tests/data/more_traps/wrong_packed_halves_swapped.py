"""The packed halves are taken in the wrong order."""
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.q, self.k = nn.Linear(32, 32), nn.Linear(32, 32)

    def forward(self, x):
        return self.q(x) * self.k(x).sigmoid()


class ModelNew(nn.Module):
    def __init__(self):
        super().__init__()
        q, k = nn.Linear(32, 32), nn.Linear(32, 32)
        self.weight = nn.Parameter(torch.cat((q.weight, k.weight)))
        self.bias = nn.Parameter(torch.cat((q.bias, k.bias)))

    def forward(self, x):
        k, q = F.linear(x, self.weight, self.bias).chunk(2, -1)
        return q * k.sigmoid()


def get_inputs():
    return [torch.randn(8, 32)]
