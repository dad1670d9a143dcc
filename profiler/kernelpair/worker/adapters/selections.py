"""Records and overrides the indices that `topk`, `sort`, `argmax` and similar operators select."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

_INDEX_ONLY_OPERATORS = {"argmax", "argmin"}
_SCAN_OPERATORS = {"cummax", "cummin"}
_POOL_RANKS = {"max_pool2d_with_indices": 2, "max_pool3d_with_indices": 3}
SELECTION_OPERATORS = {
    *("topk", "sort", "max", "min", "kthvalue", "median", "mode"),
    *(_INDEX_ONLY_OPERATORS | _SCAN_OPERATORS | _POOL_RANKS.keys()),
}


@dataclass(frozen=True)
class Selection:
    operand: torch.Tensor
    dim: int
    indices: torch.Tensor
    """With as many dimensions as `operand`."""
    is_ordered: bool = True
    is_in_window: Callable[[torch.Tensor], torch.Tensor] | None = None
    """Tests each index, if each output element selects from its own window. Indices may then repeat."""


def parse_selection(func: Any, args: Any, kwargs: dict[str, Any], result: Any) -> Selection | None:
    """Return None unless the operator selects indices and leaves the order of ties unspecified."""
    name = func.overloadpacket.__name__
    if name not in SELECTION_OPERATORS or not (name in _INDEX_ONLY_OPERATORS or isinstance(result, tuple)):
        return None
    parameters = func._schema.arguments
    named = {each.name: each.default_value for each in parameters}
    named |= dict(zip((each.name for each in parameters), args, strict=False)) | kwargs
    if named.get("stable") or func._schema.is_mutable or not (args[0].numel() and args[0].dim()):
        return None
    if rank := _POOL_RANKS.get(name):
        operand, indices = args[0].flatten(-rank), result[1].flatten(-rank)
        is_in_window = partial(_is_in_pool_window, named, args[0].shape[-rank:], result[1].shape[-rank:])
        return Selection(operand, operand.dim() - 1, indices, is_in_window=is_in_window)
    operand, dim = (args[0].reshape(-1), 0) if named["dim"] is None else (args[0], named["dim"])
    if name in _SCAN_OPERATORS:
        return Selection(
            operand,
            dim % operand.dim(),
            result[1],
            is_in_window=lambda indices: indices < torch.ones_like(indices).cumsum(dim),
        )
    shape = list(operand.shape)
    shape[dim] = -1
    indices = result if name in _INDEX_ONLY_OPERATORS else result[1]
    return Selection(operand, dim % operand.dim(), indices.reshape(shape), named.get("sorted", True))


def _is_in_pool_window(
    arguments: dict[str, Any], input_shape: torch.Size, output_shape: torch.Size, indices: torch.Tensor
) -> torch.Tensor:
    sizes, strides, paddings, dilations = (
        torch.tensor(
            arguments["kernel_size"] if arguments[name] == [] else arguments[name], device=indices.device
        )
        for name in ("kernel_size", "stride", "padding", "dilation")
    )
    positions = torch.arange(indices.shape[-1], device=indices.device)
    starts = torch.stack(torch.unravel_index(positions, output_shape), -1) * strides - paddings
    offsets = torch.stack(torch.unravel_index(indices, input_shape), -1) - starts
    return ((offsets >= 0) & (offsets < sizes * dilations) & (offsets % dilations == 0)).all(-1)


def replace_indices(selection: Selection, result: Any, indices: torch.Tensor) -> Any:
    """Return the operator's `result` as it would be if it had selected `indices`."""
    if isinstance(result, torch.Tensor):
        return indices.reshape(result.shape).clone()
    values = selection.operand.gather(selection.dim, indices)
    return values.reshape(result[0].shape), indices.reshape(result[1].shape).clone()


class SelectionMode(TorchDispatchMode):
    """Calls `choose_indices(position, selection)` for each selection, and uses any indices it returns."""

    def __init__(self, choose_indices: Callable[[int, Selection], torch.Tensor | None]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._choose_indices, self._count = choose_indices, 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if (selection := parse_selection(func, args, kwargs or {}, result)) is None:
            return result
        indices = self._choose_indices(self._count, selection)
        self._count += 1
        return result if indices is None else replace_indices(selection, result, indices)
