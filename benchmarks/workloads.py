"""The workloads on which the timers are compared. Each is a function and a factory for its inputs."""

from copy import deepcopy
from functools import partial

import torch
import triton
import triton.language as tl
from torch.nn import functional


@triton.jit
def scale_kernel(x_ptr, y_ptr, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y_ptr + i, 2 * tl.load(x_ptr + i, mask=i < n), mask=i < n)


@triton.jit
def softmax_kernel(x_ptr, y_ptr, WIDTH: tl.constexpr):
    i = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    x = tl.load(x_ptr + i)
    e = tl.exp(x - tl.max(x))
    tl.store(y_ptr + i, e / tl.sum(e))


@triton.jit(do_not_specialize=["steps"])
def chain_kernel(x_ptr, y_ptr, steps):
    i = tl.program_id(0) * 128 + tl.arange(0, 128)
    x = tl.load(x_ptr + i)
    for _ in range(steps):
        x = x * 0.999 + 0.001
    tl.store(y_ptr + i, x)


def run_chain(x, steps):
    y = torch.empty_like(x)
    chain_kernel[(x.numel() // 128,)](x, y, steps)
    return y


def run_scale(x, kernel=scale_kernel):
    y = torch.empty_like(x)
    kernel[(triton.cdiv(x.numel(), 1024),)](x, y, x.numel(), 1024)
    return y


def run_softmax(x, kernel=softmax_kernel):
    y = torch.empty_like(x)
    kernel[(x.shape[0],)](x, y, x.shape[1], num_warps=8)
    return y


def run_six_ops(x):
    return ((x + 1) * 2 - 3).relu().sin() / 5


def create_tensor(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, device="cuda")


def create_bf16_tensor(*shape):
    return create_tensor(*shape, dtype=torch.bfloat16)


CALIBRATION = {
    "scale 256": (run_scale, lambda: [create_tensor(256)]),
    "six ops 256": (run_six_ops, lambda: [create_tensor(256)]),
    "scale 1M": (run_scale, lambda: [create_tensor(2**20)]),
    "softmax 4096x2048": (run_softmax, lambda: [create_tensor(4096, 2048)]),
    "bf16 matmul 4096": (torch.mm, lambda: [create_bf16_tensor(4096, 4096), create_bf16_tensor(4096, 4096)]),
    "attention 8x16x1024x64": (
        functional.scaled_dot_product_attention,
        lambda: [create_bf16_tensor(8, 16, 1024, 64) for _ in "qkv"],
    ),
}
HELD_OUT = {
    "row sum 64x512": (lambda x: x.sum(1), lambda: [create_tensor(64, 512)]),
    "layer norm 2048x768": (lambda x: functional.layer_norm(x, (768,)), lambda: [create_tensor(2048, 768)]),
    "transpose 3000x3000": (lambda x: x.t().contiguous(), lambda: [create_tensor(3000, 3000)]),
    "conv 16x64x56x56": (
        partial(functional.conv2d, padding=1),
        lambda: [create_bf16_tensor(16, 64, 56, 56), create_bf16_tensor(64, 64, 3, 3)],
    ),
    "gelu 256M": (functional.gelu, lambda: [create_tensor(2**28)]),
    "fp32 matmul 5120": (torch.mm, lambda: [create_tensor(5120, 5120), create_tensor(5120, 5120)]),
}
ALL_WORKLOADS = CALIBRATION | HELD_OUT
WITH_WEIGHTS = {
    "linear 4x4": (lambda: torch.nn.Linear(4, 4).cuda(), lambda: [create_tensor(4, 4, 4, 4)]),
    "linear 2048": (lambda: torch.nn.Linear(2048, 2048).cuda(), lambda: [create_tensor(8, 2048)]),
}


def copy_workload(function):
    """Return an independent copy of `function`, with its own weights and compiled kernels."""
    if kernel := {run_scale: scale_kernel, run_softmax: softmax_kernel}.get(function):
        return partial(function, kernel=triton.jit(kernel.fn))
    return deepcopy(function)


def run_matmul_and_sleep(cycles, a, b):
    torch.mm(a, b)
    if cycles:
        torch.cuda._sleep(cycles)


# A function whose first argument scales its work, a base and a larger value for it, and an input factory.
ADJUSTABLE = {
    "chain 1,000": (lambda n, x: run_chain(x, n), 1000, 1200, lambda: [create_tensor(4096)]),
    "chain 10,000": (lambda n, x: run_chain(x, n), 10_000, 11_000, lambda: [create_tensor(4096)]),
    "scale 8M": (lambda n, x: run_scale(x[: n * 1024]), 8192, 8700, lambda: [create_tensor(9000 * 1024)]),
    "softmax 16384x2048": (
        lambda n, x: run_softmax(x[:n]),
        16384,
        17000,
        lambda: [create_tensor(18000, 2048)],
    ),
    "bf16 matmul 4096": (run_matmul_and_sleep, 0, 10_000, CALIBRATION["bf16 matmul 4096"][1]),
}
