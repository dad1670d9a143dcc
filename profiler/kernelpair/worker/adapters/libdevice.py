"""Implements NVIDIA's libdevice for Triton's interpreter, where its functions would all return None."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
import triton.language as tl
from triton.language.extra import libdevice
from triton.language.extra.cuda import libdevice as cuda_libdevice
from triton.runtime import interpreter as internals

from kernelpair.worker.verdicts import NeedsGpu

_TORCH_NAMES = """abs acos acosh asin asinh atan atan2 atanh ceil copysign cos cosh erf erfc erfinv exp exp2
    expm1 floor fmod hypot isinf isnan lgamma log log10 log1p log2 nextafter pow rsqrt signbit sin sinh sqrt
    tan tanh trunc"""
_FUNCTIONS: dict[str, Callable[..., torch.Tensor]] = {
    **{name: getattr(torch, name) for name in _TORCH_NAMES.split()},
    **{f"fast_{name}f": getattr(torch, name) for name in ("cos", "exp", "log", "log2", "pow", "sin", "tan")},
    **dict.fromkeys(("nearbyint", "rint"), torch.round),
    **dict.fromkeys(("div_rn", "fast_dividef"), torch.div),
    **dict.fromkeys(("finitef", "isfinited"), torch.isfinite),
    "cbrt": lambda x: x.sign() * x.abs() ** (1 / 3),
    "cyl_bessel_i0": torch.special.i0,
    "cyl_bessel_i1": torch.special.i1,
    "erfcx": torch.special.erfcx,
    "exp10": lambda x: 10**x,
    "fma": lambda x, y, z: x * y + z,
    "ldexp": torch.ldexp,
    "llrint": lambda x: x.round().long(),
    "normcdf": torch.special.ndtr,
    "round": lambda x: (x + 0.5 * x.sign()).trunc(),
    "sqrt_rn": torch.sqrt,
}
_RESULT_TYPES = {torch.bool: tl.int1, torch.int64: tl.int64}
_MODULES = {module.__name__: module for module in (libdevice, cuda_libdevice)}


def patch(scope: Any, kernel_globals: dict[str, Any]) -> None:
    """Replace the functions until `scope` is restored, including those imported into `kernel_globals`."""
    for namespace in [*(vars(module) for module in _MODULES.values()), kernel_globals]:
        proxy = _NamespaceProxy(namespace)
        for name, value in list(namespace.items()):
            if inspect.isfunction(value) and value.__module__ in _MODULES:
                scope.set_attr(proxy, name, _emulate_function(value.__name__))


class _NamespaceProxy:
    def __init__(self, namespace: dict[str, Any]) -> None:
        self.__dict__ = namespace


@cache
def _emulate_function(name: str) -> Callable[..., Any]:
    def call(*operands: Any) -> Any:
        if name not in _FUNCTIONS:
            raise NeedsGpu(f"the interpreter has no libdevice.{name}")
        blocks = [internals.interpreter_semantic.to_tensor(operand) for operand in operands]
        exact = _FUNCTIONS[name](*(torch.tensor(block.handle.data, dtype=torch.float64) for block in blocks))
        dtype = _RESULT_TYPES.get(exact.dtype, blocks[0].dtype)
        data = np.asarray(exact.numpy(), internals._get_np_dtype(dtype))
        is_block = any(block.type.is_block() for block in blocks)
        return tl.tensor(
            internals.TensorHandle(data, dtype), tl.block_type(dtype, list(data.shape)) if is_block else dtype
        )

    return call
