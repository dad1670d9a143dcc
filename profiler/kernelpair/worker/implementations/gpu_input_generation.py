"""Generates very large random inputs on the GPU, since a CPU core takes seconds per gigabyte."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

MIN_GPU_ELEMENTS = 1 << 25


class _RedirectToGpu(TorchFunctionMode):
    has_redirected = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        can_redirect = (
            func in (torch.rand, torch.randn) and args and not kwargs.keys() & {"device", "generator", "out"}
        )
        if can_redirect and math.prod(args if isinstance(args[0], int) else args[0]) >= MIN_GPU_ELEMENTS:
            self.has_redirected, kwargs = True, {**kwargs, "device": "cuda"}
        return func(*args, **kwargs)


def generate_large_inputs_on_gpu(get_inputs: Callable[[], Any]) -> Any:
    mode = _RedirectToGpu()
    try:
        with mode:
            return get_inputs()
    except (RuntimeError, TypeError):  # `get_inputs` combines them with CPU tensors
        if not mode.has_redirected:
            raise
    return get_inputs()
