"""Replaces a module's weights during construction, so that its packed or folded copies get the new values."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.modules import module as module_hooks
from torch.overrides import TorchFunctionMode

from kernelpair.evaluator.transforms import assign_values
from kernelpair.evaluator.weights import Weights, is_uniform
from kernelpair.worker.tensors import collect_tensors, is_bitwise_equal

_Slot = tuple[str, torch.Size]
"""A weight's attribute name and shape."""


class WeightInjector(TorchFunctionMode):
    """Overwrites a tensor, just before it is used, if it holds the initial values of a reference weight.

    A randomly initialized weight is identified by its values. A constant one is identified by the attribute
    that it is registered under, and by its position among the weights of that name and shape.
    """

    def __init__(self, initial: Weights, replacements: Weights) -> None:
        super().__init__()
        self.injected_names: set[str] = set()
        self.guessed_names: set[str] = set()
        """The injected weights that only their position distinguished from another weight."""
        self._initial, self._replacements = initial, replacements
        self._distinctive_names = {name for name in replacements if not is_uniform(initial[name])}
        self._names_by_slot: dict[_Slot, list[str]] = {}
        for name, weight in initial.items():
            self._names_by_slot.setdefault((name.rpartition(".")[2], weight.shape), []).append(name)
        self._slot_counts: Counter[_Slot] = Counter()
        self._registered: dict[int, tuple[torch.Tensor, list[str], int]] = {}

    @contextmanager
    def apply(self) -> Iterator[None]:
        with (
            module_hooks.register_module_parameter_registration_hook(self._register),
            module_hooks.register_module_buffer_registration_hook(self._register),
            self,
        ):
            yield

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        for tensor in collect_tensors((args, kwargs)).values():
            if type(tensor) in (torch.Tensor, torch.nn.Parameter) and not tensor.is_meta:
                self._inject(tensor)
        return func(*args, **(kwargs or {}))

    def _register(self, module: torch.nn.Module, attribute: str, tensor: torch.Tensor | None) -> None:
        if tensor is not None and not torch.nn.parameter.is_lazy(tensor):
            slot = attribute, tensor.shape
            self._registered[id(tensor)] = tensor, self._names_by_slot.get(slot, []), self._slot_counts[slot]
            self._slot_counts[slot] += 1

    def _inject(self, tensor: torch.Tensor) -> None:
        _, slot_names, position = self._registered.get(id(tensor), (None, [], 0))
        candidates = [
            name
            for name, initial in self._initial.items()
            if initial.shape == tensor.shape
            and (name in slot_names or name in self._distinctive_names)
            and is_bitwise_equal(initial, tensor.to(initial.dtype))
        ]
        is_ambiguous = len(candidates) > 1
        for name in set(slot_names[position : position + 1] if is_ambiguous else candidates) & set(
            candidates
        ):
            if name in self._replacements:
                assign_values(tensor, self._replacements[name])
                self.injected_names.add(name)
                if is_ambiguous:
                    self.guessed_names.add(name)
