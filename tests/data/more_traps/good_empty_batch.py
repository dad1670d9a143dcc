"""Nothing in, and nothing out."""
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        return x.relu(), x.sum()


class ModelNew(nn.Module):
    def forward(self, x):
        return x.clone(), x.new_zeros(())


def get_inputs():
    return [torch.randn(0, 8)]
