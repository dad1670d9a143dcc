"""Checks each address that Triton's interpreter loads or stores against the launch's buffers."""

import gc
import sys
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from triton.runtime import interpreter as internals

from kernelpair.model.pair import Location
from kernelpair.worker.adapters.kernel_arguments import find_tensors
from kernelpair.worker.verdicts import OutOfBounds

# For each builder method: whether it writes, and the positions of its pointer and mask arguments.
_MEMORY_OPERATIONS = {
    "create_masked_load": (False, 0, 1),
    "create_masked_store": (True, 0, 2),
    "create_atomic_rmw": (True, 1, 3),
    "create_atomic_cas": (True, 0, None),
}


class BoundsChecker:
    def __init__(self, function: Any, arguments: dict[str, Any]) -> None:
        self._function = function
        self._buffers = [(name, *_get_range(tensor)) for name, tensor in find_tensors(arguments)]
        self._allocations: list[tuple[int, int]] | None = None
        self._has_integer_addresses = False

    def patch_builder(self, scope: Any) -> None:
        """Add the checks until `scope` is restored."""
        builder = internals.InterpreterBuilder
        for name, (is_write, pointer_index, mask_index) in _MEMORY_OPERATIONS.items():
            scope.set_attr(
                builder, name, self._wrap(getattr(builder, name), is_write, pointer_index, mask_index)
            )
        cast_to_pointer = builder.create_int_to_ptr

        def record_cast(*args: Any) -> Any:
            self._has_integer_addresses = True
            return cast_to_pointer(*args)

        scope.set_attr(builder, "create_int_to_ptr", record_cast)

    def _wrap(
        self, operation: Callable[..., Any], is_write: bool, pointer_index: int, mask_index: int | None
    ) -> Callable[..., Any]:
        def check_and_run(builder: Any, *args: Any, **kwargs: Any) -> Any:
            pointers = args[pointer_index]
            addresses = pointers.data
            if mask_index is not None:
                addresses = addresses[np.asarray(args[mask_index].data, bool)]
            if addresses.size:
                self._check(addresses, max(1, pointers.get_element_ty().primitive_bitwidth // 8), is_write)
            return operation(builder, *args, **kwargs)

        return check_and_run

    def _check(self, addresses: Any, element_bytes: int, is_write: bool) -> None:
        first, last = int(addresses.min()), int(addresses.max()) + element_bytes
        if any(start <= first and last <= end for _, start, end in self._buffers):
            return
        ranges = [(start, end) for _, start, end in self._buffers] + self._list_other_allocations()
        is_valid = np.zeros(addresses.shape, bool)
        for start, end in ranges:
            is_valid |= (addresses >= start) & (addresses + element_bytes <= end)
        if is_valid.all():
            return
        invalid = int(addresses[~is_valid].flat[0])
        # The buffer that the access was meant for is the one nearest to its valid addresses, if it has any.
        anchor = int(addresses[is_valid].flat[0]) if is_valid.any() else invalid
        name, start, _ = min(
            self._buffers, key=lambda each: max(each[1] - anchor, anchor - each[2]), default=("memory", 0, 0)
        )
        raise OutOfBounds(
            self._function.__name__,
            name,
            is_write=is_write,
            is_before_start=invalid < start,
            location=self._locate_access(),
        )

    def _list_other_allocations(self) -> list[tuple[int, int]]:
        """Return the ranges of all live tensors if the kernel uses a table of addresses, else nothing."""
        if self._has_integer_addresses and self._allocations is None:
            tensors = (each for each in gc.get_objects() if type(each) in (torch.Tensor, torch.nn.Parameter))
            self._allocations = [
                _get_range(each) for each in tensors if each.is_cpu and torch._C._has_storage(each)
            ]
        return self._allocations or []

    def _locate_access(self) -> Location | None:
        path = self._function.fn.__code__.co_filename
        frames = traceback.walk_stack(sys._getframe())
        return next(
            (Location(path, line) for frame, line in frames if frame.f_code.co_filename == path), None
        )


def _get_range(tensor: torch.Tensor) -> tuple[int, int]:
    storage = tensor.untyped_storage()
    return storage.data_ptr(), storage.data_ptr() + storage.nbytes()
