# Repeats a failed check. It needs only torch and Triton, and exits with 1 while the fault is there.
#
# wrong, checked on interpreter: With inputs of both signs, 201 of 400 elements of output are -1 times what
# they should be, at worst 0.993518 for -0.993518 at [1, 47].

import linecache
import os
import random
import sys
import types

import numpy
import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
if DEVICE == "cpu":
    os.environ["TRITON_INTERPRET"] = "1"

from triton.runtime.jit import KernelInterface

SOURCES = {
    '<kernel>': r'''import torch
import triton
import triton.language as tl
from torch import nn

class Model(nn.Module):
    def __init__(self):
        super().__init__()
        pass

    def forward(self, x):
        return 2 * x

def get_inputs():
    return [torch.rand(4, 100)]
import torch
import triton
import triton.language as tl
from torch import nn

@triton.jit
def elementwise(x_ptr, y_ptr, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + i, mask=i < n)
    tl.store(y_ptr + i, 2 * tl.abs(x), mask=i < n)

def launch(x):
    y = torch.empty_like(x)
    elementwise[(triton.cdiv(x.numel(), 256),)](x, y, x.numel(), BLOCK=256)
    return y

class ModelNew(nn.Module):
    def __init__(self):
        super().__init__()
        pass

    def forward(self, x):
        return launch(x)

''',
}

MODULE = ('<kernel>', 'Model')
KERNEL = ('<kernel>', 'ModelNew')
FOLDERS = ['/proc/self/cwd']
SEED = 0
DRAW = 0
SIGN_SEED = 0
FACTOR = 1.0
CHANGED_WEIGHTS = ()
COPIED_WEIGHTS = ()
CALLS_BEFORE = 3
RTOL = 3.0517578125e-05
ATOL = 3.810314028669381e-05
FILL = float('-1e30')

sys.path += FOLDERS
torch.backends.cudnn.allow_tf32 = False


def load(name):
    linecache.cache[name] = (0, None, SOURCES[name].splitlines(keepends=True), name)
    module = sys.modules[name] = types.ModuleType(name)
    exec(compile(SOURCES[name], name, "exec"), vars(module))
    return vars(module)


def seed(number):
    random.seed(number)
    numpy.random.seed(number)
    torch.manual_seed(number)


def build(cls):
    seed(SEED)
    given = names.get("get_init_inputs", list)()
    is_split = len(given) == 2 and isinstance(given[0], (list, tuple)) and isinstance(given[1], dict)
    args, kwargs = given if is_split else (given, {})
    seed(SEED)
    return cls(*args, **kwargs).to(DEVICE).eval().requires_grad_(False)


def draw(number, vary):
    seed(SEED + number)
    inputs, count = list(names["get_inputs"]()), 0
    for index, x in enumerate(inputs):
        if vary and torch.is_tensor(x) and x.is_floating_point() and (x != x.round()).any():
            if SIGN_SEED is not None:
                generator = torch.Generator().manual_seed((SIGN_SEED << 16) + count)
                keeps_sign = torch.empty(x.shape).uniform_(-1, 1, generator=generator).to(x.device) >= 0
                x = x.clone().copy_(x.where(keeps_sign | x.isinf(), -x))
            inputs[index], count = x * FACTOR, count + 1
    return [x.to(DEVICE) if torch.is_tensor(x) else x for x in inputs]


def tensors(value):
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value)]
    if isinstance(value, (list, tuple)):
        return [tensor for item in value for tensor in tensors(item)]
    return [] if value is None else [torch.as_tensor(value).clone()]


def garbage(tensor):
    """What kernelpair had put in memory that nothing had written."""
    if not tensor.is_floating_point():
        return tensor.fill_(99)
    return tensor.fill_(torch.tensor(FILL).clamp(*(sign * torch.finfo(tensor.dtype).max / 2 for sign in (-1, 1))))


def guarded(kernel, grid):
    """Launches on copies with a band on either side, and fails if the kernel writes to one."""

    def launch(*args, **kwargs):
        copies = {}

        def banded(x):
            if not (torch.is_tensor(x) and x.is_contiguous() and x.untyped_storage().nbytes() == x.nbytes):
                return x
            if x.data_ptr() not in copies:
                band = garbage(x.new_zeros(4096)) if x.is_floating_point() else x.new_ones(4096)
                copies[x.data_ptr()] = x, band, torch.cat((band, x.flatten(), band))
            return copies[x.data_ptr()][2][4096:-4096].view(x.shape)

        result = kernel.run(*map(banded, args), grid=grid, warmup=False, **{k: banded(v) for k, v in kwargs.items()})
        for x, band, whole in copies.values():
            x.copy_(whole[4096:-4096].view(x.shape))
            for side in (whole[:4096], whole[-4096:]):
                assert torch.equal(side.view(torch.uint8), band.view(torch.uint8)), "it writes outside a buffer"
        return result

    return launch


loaded = {name: load(name) for name in SOURCES}
names = loaded[KERNEL[0]] | loaded[MODULE[0]]
module, kernel = (build(loaded[source][entry]) for source, entry in (MODULE, KERNEL))

ours, theirs = ({**dict(side.named_parameters()), **dict(side.named_buffers())} for side in (module, kernel))
generator = torch.Generator().manual_seed(SEED)
for number, name in enumerate(CHANGED_WEIGHTS):
    if (weight := ours.get(name)) is not None:
        noise = torch.rand(weight.shape, generator=generator) if weight.numel() > 1 else torch.zeros(weight.shape)
        step = ((noise + (SEED % 1000 + number) * 0.618034) % 1 - 0.5).to(DEVICE)
        step += 0.15 * step.sign()
        weight.copy_(weight * (1 + step) if weight.any() else step)
for name, other in COPIED_WEIGHTS:
    if name in ours and other in theirs:
        theirs[other].copy_(ours[name])

module_inputs = draw(DRAW, vary=True)
seed(SEED)
expected = tensors(module(*module_inputs))

KernelInterface.__getitem__ = guarded
for name in ("empty", "empty_like", "empty_strided"):
    setattr(torch, name, lambda *args, make=getattr(torch, name), **kwargs: garbage(make(*args, **kwargs)))
kernel_inputs = draw(0, vary=False)
for _ in range(CALLS_BEFORE):
    kernel(*kernel_inputs)
for index, value in enumerate(draw(DRAW, vary=True)):  # new values in the same tensors
    reusable = torch.is_tensor(value) and value.is_contiguous() and value.shape == kernel_inputs[index].shape
    kernel_inputs[index] = kernel_inputs[index].copy_(value) if reusable else value
seed(SEED)
actual = tensors(kernel(*kernel_inputs))

torch.testing.assert_close(actual, expected, rtol=RTOL, atol=ATOL, equal_nan=True, check_device=False)
for got, want, given in zip(*map(tensors, (kernel_inputs, module_inputs, draw(DRAW, vary=True)))):
    assert torch.equal(got, given) or not torch.equal(want, given), "it overwrites an input"
print("The kernel agrees with the module.")
