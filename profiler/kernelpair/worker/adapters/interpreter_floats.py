"""Emulates bfloat16, 8-bit floats and TF32 in Triton's interpreter, with a GPU's rounding.

The interpreter stores bfloat16 and 8-bit floats as raw bits, does integer arithmetic on those bits, and
converts to them with its own rounding.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import triton.language as tl
from triton._C.libtriton import ir
from triton.runtime import interpreter as internals

from kernelpair.worker.adapters.operators import TF32_MASK

Handle = internals.TensorHandle
_EMULATED_DTYPES = {"bf16": torch.bfloat16, "fp8e4nv": torch.float8_e4m3fn, "fp8e5": torch.float8_e5m2}


def install() -> None:
    builder = internals.InterpreterBuilder
    for name in ("binary_op", "unary_op", "ternary_op", "create_fma", "create_dot"):
        setattr(builder, name, _compute_in_float32(getattr(builder, name)))
    builder.create_dot = _truncate_to_tf32(builder.create_dot)
    cast = builder.cast_impl

    def cast_with_rounding(self: Any, source: Any, target: Any, rounding_mode: Any = None) -> Any:
        source = _widen(source)
        result = _convert(self, source, target.scalar)
        if rounding_mode == ir.ROUNDING_MODE.RTZ:  # all these formats are sign and magnitude
            is_rounded_up = np.abs(_widen(result).data) > np.abs(source.data)
            bits = result.data.view(f"u{result.data.itemsize}")
            return Handle((bits - is_rounded_up).astype(bits.dtype).view(result.data.dtype), result.dtype)
        return result

    def _convert(self: Any, source: Any, dtype: Any) -> Any:
        return _narrow(source, dtype) if dtype.name in _EMULATED_DTYPES else cast(self, source, dtype)

    builder.cast_impl = builder.create_fp_to_fp = cast_with_rounding
    builder.get_bf16 = lambda self, value: _narrow(self.get_fp32(value), tl.bfloat16)
    builder.create_atomic_rmw = _add_in_float32(builder.create_atomic_rmw)
    for operations in (internals.ReduceOps, internals.ScanOps):
        operations.apply_impl = _combine_in_float32(operations.apply_impl)


def _is_emulated(value: Any) -> bool:
    return isinstance(value, Handle) and value.dtype.name in _EMULATED_DTYPES


def _widen(handle: Any) -> Any:
    if not _is_emulated(handle):
        return handle
    if handle.dtype == tl.bfloat16:
        return Handle((handle.data.astype(np.uint32) << 16).view(np.float32), tl.float32)
    values = torch.tensor(np.array(handle.data)).view(_EMULATED_DTYPES[handle.dtype.name])
    return Handle(values.float().numpy(), tl.float32)


def _narrow(handle: Any, dtype: Any) -> Any:
    values, torch_dtype = torch.tensor(np.array(handle.data, np.float32)), _EMULATED_DTYPES[dtype.name]
    if torch_dtype.itemsize == 2:
        return Handle(values.to(torch_dtype).view(torch.uint16).numpy(), dtype)
    limit = torch.finfo(torch_dtype).max  # a GPU's conversion saturates
    return Handle(values.clamp(-limit, limit).to(torch_dtype).view(torch.uint8).numpy(), dtype)


def _compute_in_float32(operation: Callable[..., Any]) -> Callable[..., Any]:
    def compute(builder: Any, *operands: Any) -> Any:
        result = operation(builder, *map(_widen, operands))
        if result.data.dtype == np.bool_:
            # A comparison keeps its operands' type, which breaks a later `&` or `|`.
            return Handle(result.data, tl.int1)
        last = next(operand for operand in reversed(operands) if isinstance(operand, Handle))
        return _narrow(result, last.dtype) if _is_emulated(last) else result

    return compute


def _combine_in_float32(apply: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a reduction or scan. Its built-in combiners, such as the sum, call numpy on the raw bits."""

    def combine(operation: Any, blocks: Any) -> Any:
        dtype = blocks[0].dtype
        if not (_is_emulated(blocks[0].handle) and operation.combine_fn.fn.__module__.startswith("triton.")):
            return apply(operation, blocks)
        widened = operation.to_tensor(_widen(blocks[0].handle).data, tl.float32)
        results = apply(operation, (widened, *blocks[1:]))
        values, *indices = results if isinstance(results, list | tuple) else [results]
        return [tl.tensor(_narrow(values.handle, dtype), values.type.with_element_ty(dtype)), *indices]

    return combine


def _add_in_float32(atomic: Callable[..., Any]) -> Callable[..., Any]:
    def add(builder: Any, kind: Any, pointers: Any, values: Any, mask: Any, *options: Any) -> Any:
        if not _is_emulated(values):
            return atomic(builder, kind, pointers, values, mask, *options)
        previous = np.zeros_like(values.data)
        for index in zip(*np.nonzero(mask.data), strict=True):  # one at a time, since addresses may repeat
            pointer, value = (Handle(np.array([each.data[index]]), each.dtype) for each in (pointers, values))
            loaded = builder.create_load(pointer, None, None, False)
            builder.create_store(pointer, builder.create_fadd(loaded, value), None, None)
            previous[index] = loaded.data[0]
        return Handle(previous, values.dtype)

    return add


def _truncate_to_tf32(dot: Callable[..., Any]) -> Callable[..., Any]:
    def multiply(builder: Any, a: Any, b: Any, total: Any, precision: Any, *rest: Any) -> Any:
        if getattr(precision, "name", "") == "TF32" and a.dtype == tl.float32:
            a, b = (Handle((x.data.view(np.int32) & TF32_MASK).view(np.float32), x.dtype) for x in (a, b))
        return dot(builder, a, b, total, precision, *rest)

    return multiply
