"""Average pooling of each row, with a window of 3, a stride of 2 and zero padding of 1."""

import torch
import triton
import triton.language as tl
from torch import nn

INPUT_DTYPE = torch.float32
OUTPUT_DTYPE = torch.float32


@triton.jit
def average_pool_kernel(x_ptr, y_ptr, input_length, output_length, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    columns = tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float32)
    for tap in range(3):
        source = columns * 2 + tap - 1
        mask = (source >= 0) & (source < input_length)
        total += tl.load(x_ptr + row * input_length + source, mask=mask, other=0.0).to(tl.float32)
    y = total / 3.0
    tl.store(y_ptr + row * output_length + columns, y, mask=columns < output_length)


class Model(nn.Module):
    def forward(self, x):
        return nn.functional.avg_pool1d(x.float(), 3, stride=2, padding=1).to(OUTPUT_DTYPE)


class ModelNew(nn.Module):
    def forward(self, x):
        row_count, input_length = x.shape
        output_length = (input_length + 1) // 2
        y = torch.empty((row_count, output_length), dtype=OUTPUT_DTYPE, device=x.device)
        block = triton.next_power_of_2(output_length)
        average_pool_kernel[(row_count,)](x.contiguous(), y, input_length, output_length, BLOCK=block)
        return y


def get_inputs():
    return [torch.rand(6, 101).to(INPUT_DTYPE)]


def get_init_inputs():
    return []
