"""Resizes a pair's inputs by replacing every occurrence of one dimension length with another."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from kernelpair.model.setup import Setup
from kernelpair.worker.tensors import collect_tensors, map_tensors

MIN_RESIZED_ARGUMENT = 8
"""A smaller integer argument that equals the length is more likely an axis, a stride or a window size."""
_SIZE_METHOD_PREFIXES = ("view", "reshape", "expand", "repeat", "new_")


class Resizer(TorchFunctionMode):
    def __init__(self, old_length: int, new_length: int) -> None:
        super().__init__()
        self._old_length, self._new_length = old_length, new_length

    @staticmethod
    def from_setup(setup: Setup) -> "Resizer":
        """Return the resizer for `setup`. A named constant is already patched in the source."""
        axis, size = setup.sweep_point or ("", 0)
        return Resizer(int(axis) if axis.isdecimal() else size, size)

    def resize_arguments(self, value: Any) -> Any:
        """Replace the length in constructor arguments, or in a call's non-tensor arguments."""
        return (
            self._replace_length(value)
            if self._new_length != self._old_length >= MIN_RESIZED_ARGUMENT
            else value
        )

    def generate_inputs(self, generate: Callable[[], Any]) -> Any:
        """Call `generate` with the requested sizes replaced.

        This preserves the memory layout, and structure such as a causal mask.
        """
        if self._old_length == self._new_length:
            return generate()
        with self:
            inputs = generate()
        return map_tensors(self._resample_tensor, self.resize_arguments(inputs))

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        is_factory = name not in ("tensor", "as_tensor", "device") and not collect_tensors((args, kwargs))
        if is_factory or name.startswith(_SIZE_METHOD_PREFIXES):
            args, kwargs = self._replace_length((args, kwargs))
        return func(*args, **kwargs)

    def _replace_length(self, value: Any) -> Any:
        if type(value) in (list, tuple, torch.Size):
            return type(value)([self._replace_length(item) for item in value])
        if type(value) is dict:
            return {key: self._replace_length(item) for key, item in value.items()}
        return self._new_length if type(value) is int and value == self._old_length else value

    def _resample_tensor(self, tensor: torch.Tensor) -> torch.Tensor:
        """Resize a tensor that was not created from a size, such as one loaded from a file."""
        for axis in (axis for axis, length in enumerate(tensor.shape) if length == self._old_length):
            tensor = tensor.index_select(
                axis, torch.randint(self._old_length, (self._new_length,)).to(tensor.device)
            )
        return tensor
