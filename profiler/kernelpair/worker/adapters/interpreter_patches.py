"""Patches Triton's interpreter where it differs from a GPU or is unnecessarily slow."""

import dataclasses
import math
import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
import triton.language as tl
from triton.runtime import interpreter as internals

Handle = internals.TensorHandle


def install() -> None:
    builder = internals.InterpreterBuilder
    # On a GPU, min and max ignore a NaN by default. Triton 3.6's interpreter always propagates it.
    builder.create_minnumf = lambda self, a, b: self.binary_op(a, b, np.fmin)
    builder.create_maxnumf = lambda self, a, b: self.binary_op(a, b, np.fmax)
    builder.create_erf = lambda self, x: Handle(torch.erf(torch.tensor(x.data)).numpy(), x.dtype.scalar)
    # The sanitizer repeats every integer operation in 64 bits, for an assertion that is disabled.
    builder_options = internals.interpreter_builder.options
    internals.interpreter_builder.options = dataclasses.replace(builder_options, sanitize_overflow=False)
    internals._get_np_dtype = _cache_dtype_lookup(internals._get_np_dtype)
    internals.ReduceOps.generic_reduce = _wrap_vectorized(_reduce, internals.ReduceOps.generic_reduce)
    internals.ScanOps.generic_scan = _wrap_vectorized(_scan, internals.ScanOps.generic_scan)


def patch_language(scope: Any) -> None:
    # Triton 3.6 converts loop bounds in a way that numpy 2.4 rejects.
    scope.set_attr(tl.tensor, "__index__", lambda self: int(self.handle.data.item()))
    scope.set_attr(tl.tensor, "__init__", _init_tensor)


def _init_tensor(tensor: Any, handle: Any, type: Any) -> None:
    """Replace `tl.tensor.__init__`, which spends longer wrapping the shape than most operations take."""
    tensor.handle, tensor.type, tensor.dtype = handle, type, type.scalar
    tensor.shape, tensor.numel = _wrap_shape(tuple(type.shape) if type.is_block() else ())


@cache
def _wrap_shape(shape: tuple[int, ...]) -> tuple[Any, Any]:
    return tl.tuple([tl.constexpr(size) for size in shape]), tl.constexpr(math.prod(shape))


def _cache_dtype_lookup(numpy_dtype: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Memoize `numpy_dtype`, which rebuilds its lookup table on every call."""
    numpy_dtypes = {
        name: numpy_dtype(tl.dtype(name))
        for name in (*tl.dtype.SINT_TYPES, *tl.dtype.UINT_TYPES, *tl.dtype.STANDARD_FP_TYPES)
    }
    return lambda dtype: (
        numpy_dtypes[name] if (name := dtype.scalar.name) in numpy_dtypes else numpy_dtype(dtype)
    )


def _wrap_vectorized(vectorized: Callable[..., Any], per_element: Callable[..., Any]) -> Callable[..., Any]:
    """Use `vectorized` unless the combine function branches. The interpreter calls it once per element."""

    def apply(operation: Any, blocks: Sequence[Any]) -> Any:
        combine = operation.combine_fn
        is_from_library = combine.fn.__module__.startswith(("torch.", "triton."))
        has_branches = not is_from_library and re.search(r"\b(if|while|and|or|not)\b", combine.src)
        return per_element(operation, blocks) if has_branches else vectorized(operation, blocks)

    return apply


def _combine(operation: Any, blocks: Sequence[Any], left: list[Any], right: list[Any]) -> list[Any]:
    operands = [
        operation.to_tensor(data, block.dtype)
        for half in (left, right)
        for data, block in zip(half, blocks, strict=True)
    ]
    combined = operation.combine_fn(*operands)
    results = [combined] if isinstance(combined, tl.tensor) else combined
    return [np.broadcast_to(result.handle.data, left[0].shape) for result in results]


def _reduce(operation: Any, blocks: Sequence[Any]) -> list[Any]:
    axis, rank = operation.axis, blocks[0].handle.data.ndim
    arrays = [b.handle.data.ravel() if axis is None else np.moveaxis(b.handle.data, axis, 0) for b in blocks]
    while len(arrays[0]) > 1:  # a block's dimensions are powers of two
        arrays = _combine(operation, blocks, [a[0::2] for a in arrays], [a[1::2] for a in arrays])
    if operation.keep_dims:
        arrays = [a.reshape((1,) * rank) if axis is None else np.moveaxis(a, 0, axis) for a in arrays]
    else:
        arrays = [a[0] for a in arrays]
    return [operation.to_tensor(array, block.dtype) for array, block in zip(arrays, blocks, strict=True)]


def _scan(operation: Any, blocks: Sequence[Any]) -> list[Any]:
    arrays = [np.moveaxis(block.handle.data, operation.axis, 0) for block in blocks]
    step = 1
    while step < len(arrays[0]):
        # Rolling, unlike slicing, keeps the dimensions powers of two. Elements that wrap are dropped.
        sums = _combine(operation, blocks, [np.roll(a, step, axis=0) for a in arrays], arrays)
        arrays = [np.concatenate((a[:step], total[step:])) for a, total in zip(arrays, sums, strict=True)]
        step *= 2
    return [
        operation.to_tensor(np.moveaxis(array, 0, operation.axis), block.dtype)
        for array, block in zip(arrays, blocks, strict=True)
    ]
