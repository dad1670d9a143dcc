"""Finds the functions and classes of torch, and of other libraries, that have been replaced."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch

_MISSING = object()
_TORCH_OWNERS = {
    "torch": torch,
    "torch.Tensor": torch.Tensor,
    "torch.linalg": torch.linalg,
    "torch.special": torch.special,
    "torch.fft": torch.fft,
    "torch.nn": torch.nn,
    "torch.nn.functional": torch.nn.functional,
    **{f"torch.nn.{name}": layer for name, layer in vars(torch.nn).items() if isinstance(layer, type)},
}


@dataclass(frozen=True)
class Replacement:
    path: str
    owner: Any
    name: str
    original: object
    value: object


class NamespaceSnapshot:
    def __init__(self, module_names: Iterable[str] = ()) -> None:
        """Record torch's public namespaces, and the modules of `module_names` with their classes."""
        owners: dict[str, Any] = dict(_TORCH_OWNERS)
        for module_name in module_names:
            if hasattr(module := sys.modules.get(module_name), "__dict__"):
                owners[module_name] = module
                for name, value in vars(module).items():
                    if issubclass(type(value), type) and value.__module__ == module_name:
                        owners[f"{module_name}.{name}"] = value
        self._namespaces = [(path, owner, dict(vars(owner))) for path, owner in owners.items()]
        self._overrides = frozenset(torch.library._impls)

    def find_replacements(self) -> Iterator[Replacement]:
        for path, owner, before in self._namespaces:
            for name, value in list(vars(owner).items()):
                if value is not (original := before.get(name, _MISSING)) and callable(value):
                    is_inherited = any(hasattr(base, name) for base in getattr(owner, "__bases__", ()))
                    if original is not _MISSING or is_inherited:
                        yield Replacement(f"{path}.{name}", owner, name, original, value)

    def find_overridden_operators(self, device: str) -> Iterator[str]:
        """Yield the `aten` operators that have gained another implementation for `device`."""
        for override in sorted(torch.library._impls - self._overrides):
            namespace, name, dispatch_key = override.split("/")
            if namespace == "aten" and dispatch_key in (device.upper(), f"Autograd{device.upper()}"):
                yield name


@contextmanager
def undo_replacements(replacements: list[Replacement]) -> Iterator[None]:
    for each in replacements:
        if each.original is _MISSING:
            delattr(each.owner, each.name)
        else:
            setattr(each.owner, each.name, each.original)
    try:
        yield
    finally:
        for each in replacements:
            setattr(each.owner, each.name, each.value)
