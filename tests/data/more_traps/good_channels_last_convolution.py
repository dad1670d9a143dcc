"""cuDNN may take TF32 for one layout and not the other."""
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(4, 4, 8, 4, 2)

    def forward(self, x):
        return self.conv(x)


class ModelNew(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(4, 4, 8, 4, 2)

    def forward(self, x):
        return self.conv(x.contiguous(memory_format=torch.channels_last))


def get_inputs():
    return [torch.randn(4, 4, 16, 16)]
