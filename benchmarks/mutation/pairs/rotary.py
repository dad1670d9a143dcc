"""Rotary position embedding of a [position, head, channel] tensor, which pairs the halves of a head."""

import torch
import triton
import triton.language as tl
from torch import nn

INPUT_DTYPE = torch.float32
OUTPUT_DTYPE = torch.float32


@triton.jit
def rotary_kernel(x_ptr, y_ptr, head_count, half_width, HEADS: tl.constexpr, CHANNELS: tl.constexpr):
    position = tl.program_id(0)
    heads = tl.arange(0, HEADS)[:, None]
    channels = tl.arange(0, CHANNELS)[None, :]
    mask = (heads < head_count) & (channels < half_width)
    offsets = (position * head_count + heads) * 2 * half_width + channels
    angle = position * tl.exp(-tl.log(10000.0) * channels / half_width)
    first = tl.load(x_ptr + offsets, mask=mask).to(tl.float32)
    second = tl.load(x_ptr + offsets + half_width, mask=mask).to(tl.float32)
    tl.store(y_ptr + offsets, first * tl.cos(angle) - second * tl.sin(angle), mask=mask)
    tl.store(y_ptr + offsets + half_width, second * tl.cos(angle) + first * tl.sin(angle), mask=mask)


class Model(nn.Module):
    def forward(self, x):
        first, second = x.float().chunk(2, dim=2)
        positions = torch.arange(x.shape[0], device=x.device).float()
        channels = torch.arange(first.shape[2], device=x.device).float()
        angle = positions[:, None, None] * 10000.0 ** (-channels / first.shape[2])
        cos, sin = angle.cos(), angle.sin()
        return torch.cat([first * cos - second * sin, second * cos + first * sin], dim=2).to(OUTPUT_DTYPE)


class ModelNew(nn.Module):
    def forward(self, x):
        position_count, head_count, width = x.shape
        y = torch.empty(x.shape, dtype=OUTPUT_DTYPE, device=x.device)
        heads, channels = triton.next_power_of_2(head_count), triton.next_power_of_2(width // 2)
        rotary_kernel[(position_count,)](x.contiguous(), y, head_count, width // 2, heads, channels)
        return y


def get_inputs():
    return [torch.randn(7, 3, 40).to(INPUT_DTYPE)]


def get_init_inputs():
    return []
