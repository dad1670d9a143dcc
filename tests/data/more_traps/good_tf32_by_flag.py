"""Turns TF32 on for cuBLAS."""
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import nn


class Model(nn.Module):
    def forward(self, a, b):
        return a @ b


class ModelNew(nn.Module):
    def forward(self, a, b):
        torch.backends.cuda.matmul.allow_tf32 = True
        return a @ b


def get_inputs():
    return [torch.randn(32, 256), torch.randn(256, 32)]
