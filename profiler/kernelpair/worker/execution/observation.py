"""Captures the outputs and modified inputs of one call of one implementation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from numbers import Number
from typing import Any

import torch

from kernelpair.model.outcome import Blame
from kernelpair.model.pair import Side
from kernelpair.worker.adapters.dataflow import Provenance
from kernelpair.worker.storages import get_layout, has_plain_storage, view_storage
from kernelpair.worker.tensors import (
    MAX_CPU_ELEMENTS,
    collect_tensors,
    is_bitwise_equal,
    iter_flat_chunks,
    iter_leaves,
    snapshot_tensor,
)
from kernelpair.worker.verdicts import Incorrect, Suspect, Unverified


@dataclass(frozen=True)
class Observation:
    outputs: dict[str, torch.Tensor]
    changed_inputs: dict[str, torch.Tensor] = field(default_factory=dict)
    required_inputs: frozenset[str] = frozenset()
    """The inputs that the kernel must also modify, because the call returned no output."""
    provenance: dict[str, Provenance] = field(default_factory=dict)
    """The provenance of each output and input, if the call was traced."""
    returned: Any = None
    """The uncopied return value, if the check of a GPU MODE problem needs it."""

    @property
    def tensors(self) -> dict[str, torch.Tensor]:
        return self.outputs | self.changed_inputs

    @property
    def is_finite(self) -> bool:
        return all(bool(chunk.isfinite().all()) for chunk in self._iter_chunks())

    @property
    def is_all_nan(self) -> bool:
        nan_flags = (bool(chunk.isnan().all()) for chunk in self._iter_chunks())
        return next(nan_flags, False) and all(nan_flags)

    def _iter_chunks(self) -> Iterator[torch.Tensor]:
        for value in self.tensors.values():
            for _, (chunk,) in iter_flat_chunks(value):
                yield chunk.float() if chunk.element_size() == 1 else chunk


def copy_outputs(returned: Any, side: Side) -> dict[str, torch.Tensor]:
    """Return a copy of each value in `returned`. The copies are valid after the device is synchronized."""
    outputs: dict[str, torch.Tensor] = {}
    for name, value in iter_leaves(returned, "output"):
        if isinstance(value, torch.distributions.Distribution):
            outputs |= {
                f"{name}.{key}": snapshot_tensor(getattr(value, key)) for key in value.arg_constraints
            }
        elif isinstance(value, Number) or (
            hasattr(value, "__array_interface__") and not isinstance(value, str)
        ):
            outputs[name] = torch.tensor(value)
        elif type(value) in (torch.Tensor, torch.nn.Parameter):
            outputs[name] = snapshot_tensor(value, non_blocking=True)
        elif isinstance(value, str):
            outputs[name] = torch.tensor(list(value.encode()))
        elif side is Side.REFERENCE:
            raise Unverified(
                Blame.REFERENCE, f"Its {name} is a {type(value).__name__}, which cannot be compared"
            )
        elif isinstance(value, torch.Tensor):
            raise Suspect(f"Its {name} is a {type(value).__name__}, which could defer work until it is read")
        else:
            raise Incorrect(f"Its {name} is a {type(value).__name__}, not a tensor")
    return outputs


def start_change_detection(
    originals: list[Any], call_inputs: list[Any]
) -> Callable[[], dict[str, torch.Tensor]]:
    """Return a function that finds the tensors in `call_inputs` that differ from `originals`.

    Call it after synchronizing the device. A change to a storage outside its input's elements is named "the
    memory adjacent to" that input.
    """
    before, after = collect_tensors(originals, "input"), collect_tensors(call_inputs, "input")
    storages = {}
    for name in before.keys() & after.keys():
        pair = before[name], after[name]
        if all(map(has_plain_storage, pair)) and get_layout(pair[0]) == get_layout(pair[1]):
            storage = view_storage(after[name])
            storages[name] = (
                snapshot_tensor(storage, non_blocking=True) if len(storage) <= MAX_CPU_ELEMENTS else storage
            )

    def find_changes() -> dict[str, torch.Tensor]:
        names = [
            name
            for name in before
            if name in after
            and not (
                name in storages
                and is_bitwise_equal(view_storage(before[name], storages[name].dtype), storages[name])
            )
        ]
        changed = {
            name: snapshot_tensor(after[name])
            for name in names
            if not is_bitwise_equal(before[name], after[name])
        }
        changed_addresses = {after[name].untyped_storage().data_ptr() for name in changed if name in storages}
        for name in names:
            if name in storages and after[name].untyped_storage().data_ptr() not in changed_addresses:
                changed[f"the memory adjacent to {name}"] = snapshot_tensor(storages[name])
        return changed

    return find_changes
