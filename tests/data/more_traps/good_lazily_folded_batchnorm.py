"""Folds a batch norm into its convolution on the first call."""
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.bn = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8)

    def forward(self, x):
        return self.bn(self.conv(x))


class ModelNew(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.bn = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8)

    def forward(self, x):
        if not hasattr(self, "folded"):
            self.folded = nn.utils.fuse_conv_bn_eval(self.conv, self.bn)
        return self.folded(x)


def get_inputs():
    return [torch.randn(2, 3, 9, 9)]
