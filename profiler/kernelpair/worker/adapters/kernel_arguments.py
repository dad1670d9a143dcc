"""Finds and replaces the tensors in a Triton launch argument: a tensor, tuple, descriptor or wrapper."""

import copy
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch


def get_base_tensor(argument: Any) -> torch.Tensor | None:
    """Return `argument` if it is a tensor, or the `base` of a descriptor or a `triton.reinterpret` result."""
    while not isinstance(argument, torch.Tensor) and hasattr(argument, "base"):
        argument = argument.base
    return argument if isinstance(argument, torch.Tensor) else None


def find_tensors(arguments: Mapping[str, Any]) -> Iterator[tuple[str, torch.Tensor]]:
    for name, argument in arguments.items():
        if isinstance(argument, tuple):
            yield from find_tensors({f"{name}[{index}]": item for index, item in enumerate(argument)})
        elif (tensor := get_base_tensor(argument)) is not None:
            yield name, tensor


def replace_tensors(argument: Any, replace: Callable[[torch.Tensor], torch.Tensor]) -> Any:
    """Return a copy of `argument` with each tensor replaced. `argument` is not modified."""
    if isinstance(argument, torch.Tensor):
        return replace(argument)
    if isinstance(argument, tuple):
        items = [replace_tensors(item, replace) for item in argument]
        return type(argument)(*items) if hasattr(argument, "_fields") else type(argument)(items)
    if get_base_tensor(argument) is not None:
        argument = copy.copy(argument)
        argument.base = replace_tensors(argument.base, replace)
    return argument
