"""Poison values for memory that a kernel has not written.

NaN propagates through arithmetic, but a maximum or a comparison discards it. Other calls therefore use a
large positive value, and then a large negative one.
"""

from dataclasses import dataclass
from enum import Enum
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_ALLOCATORS = {torch.empty, torch.empty_like, torch.empty_strided, torch.Tensor.new_empty}
_ALLOCATORS |= {torch.Tensor.new_empty_strided}


class Fill(Enum):
    NAN = "nan"
    HIGH = "1e30"
    LOW = "-1e30"
    ZERO = "0"

    def get_value(self, dtype: torch.dtype) -> float:
        if dtype.is_floating_point or dtype.is_complex:
            value, limit = float(self.value), torch.finfo(dtype).max / 2
            return value if self is Fill.NAN else max(-limit, min(limit, value))
        if self is Fill.ZERO or dtype is torch.bool:
            return self in (Fill.NAN, Fill.HIGH)
        return torch.iinfo(dtype).min // 2 if self is Fill.LOW else torch.iinfo(dtype).max


@dataclass(frozen=True)
class MemoryPoison:
    allocation_fill: Fill = Fill.NAN
    """The fill of newly allocated tensors."""
    redzone_fill: Fill = Fill.NAN
    """The fill of the redzones before and after a kernel's buffers."""


class AllocationFillMode(TorchFunctionMode):
    def __init__(self, fill: Fill) -> None:
        super().__init__()
        self._fill = fill

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in _ALLOCATORS and _get_dtype(args, kwargs) == torch.float4_e2m1fn_x2:  # torch cannot fill it
            return func(*args, **{**kwargs, "dtype": torch.uint8}).view(torch.float4_e2m1fn_x2)
        result = func(*args, **kwargs)
        if torch.compiler.is_compiling():  # Dynamo cannot trace the fill
            return result
        if func in _ALLOCATORS and result.layout == torch.strided and not result.is_meta:
            storage_view = result.detach().as_strided(
                (result.untyped_storage().nbytes() // result.element_size(),), (1,), 0
            )
            if result.dtype.is_floating_point and result.element_size() == 1:
                return result  # torch cannot fill every 8-bit float
            storage_view.fill_(self._fill.get_value(result.dtype))
        return result


def _get_dtype(args: Any, kwargs: dict[str, Any]) -> object:
    return kwargs.get("dtype") or getattr(args[0] if args else None, "dtype", None)
