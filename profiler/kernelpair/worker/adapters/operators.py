"""Observes the operators that a call runs, through torch's semi-private dispatch modes."""

import re
from contextlib import suppress
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

TF32_MASK = -(1 << 13)
_VALUE_CHECKING_OPERATORS = {
    "binary_cross_entropy",
    "multinomial",
    "bernoulli",
    "poisson",
    "normal",
    "_assert_async",
}
MATMUL_OPERATORS = re.compile(r"mm$|mv$|^linear|attention|trilinear|cdist|transformer")
CONVOLUTION_OPERATORS = re.compile(r"convolution|rnn")
INDEX_CHECKING_OPERATORS = re.compile(
    r"index|gather|^scatter|embedding|loss|^take|^put|bincount|repeat_interleave|unpool"
)
_INDEX_TYPES = (torch.int32, torch.int64)
_INTEGER_TYPES = (torch.uint8, torch.int8, torch.int16, *_INDEX_TYPES)


class OperandRecorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.tensors: list[list[torch.Tensor]] = []
        """The operands of each operator, in order. View operators are excluded, since they read no data."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not func.is_view:
            self.tensors.append(
                [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
            )
        return func(*args, **(kwargs or {}))


class EmulateTf32(TorchDispatchMode):
    """Truncates the operands of each matmul and convolution to TF32, as `tl.dot` does."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = func.overloadpacket.__name__
        if MATMUL_OPERATORS.search(name) or CONVOLUTION_OPERATORS.search(name):
            has_addend = name.startswith(("add", "badd"))  # their first argument is not a factor
            args = (*args[:has_addend], *tree_map_only(torch.Tensor, _truncate_to_tf32, args[has_addend:]))
        return func(*args, **(kwargs or {}))


def _truncate_to_tf32(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.dtype != torch.float32 or tensor.dim() < 2:
        return tensor
    return (tensor.view(torch.int32) & TF32_MASK).view(torch.float32)


class OperatorObserver(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.may_assert = False
        """Whether other float values could fail a device-side assertion, which destroys the CUDA context."""
        self.casts_to_integers = False
        self.has_matmul = self.has_convolution = self.has_float32_factors = False
        self.has_overflow = False
        """Whether a float was cast to an integer type that cannot hold it, which has no defined result."""
        self.has_quantization = False
        """Whether a float was cast to an integer type or an 8-bit float."""
        self.uses_own_generator = False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        name = func.overloadpacket.__name__
        if name == "_to_copy" and args[0].is_floating_point() and result.dtype in _INTEGER_TYPES:
            limits, truncated = torch.iinfo(result.dtype), args[0].double().trunc()
            self.has_overflow |= not ((truncated >= limits.min) & (truncated <= limits.max)).all()
            self.may_assert |= result.dtype in _INDEX_TYPES
            self.casts_to_integers = True
        self.has_matmul |= bool(MATMUL_OPERATORS.search(name))
        self.has_convolution |= bool(CONVOLUTION_OPERATORS.search(name))
        if MATMUL_OPERATORS.search(name) or CONVOLUTION_OPERATORS.search(name):
            self.has_float32_factors |= getattr(args[0], "dtype", None) == torch.float32
        self.may_assert |= name in _VALUE_CHECKING_OPERATORS
        self.has_quantization |= name in ("_to_copy", "copy_") and is_quantized_dtype(result.dtype)
        self.uses_own_generator |= (kwargs or {}).get("generator") is not None
        return result


class CheckOnCpu(TorchDispatchMode):
    """Runs each operator that can fail a device-side assertion on the CPU first.

    There it raises an exception, whereas a failed assertion on the GPU would end the CUDA context.
    """

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = func.overloadpacket.__name__, kwargs or {}
        if name in _VALUE_CHECKING_OPERATORS or INDEX_CHECKING_OPERATORS.search(name):
            cpu_args, cpu_kwargs = tree_map_only(
                torch.Tensor, lambda t: t.to("cpu", copy=True), (args, kwargs)
            )
            with torch.random.fork_rng(devices=[]), suppress(NotImplementedError):
                func(*cpu_args, **{key: value for key, value in cpu_kwargs.items() if key != "generator"})
        return func(*args, **kwargs)


def is_quantized_dtype(dtype: torch.dtype | None) -> bool:
    """Return whether `dtype` is an integer or an 8-bit float, whose values are compared as codes."""
    if dtype is None or dtype.is_complex:
        return False
    return dtype.itemsize == 1 or not dtype.is_floating_point
