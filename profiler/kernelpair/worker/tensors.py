"""Utilities for the nested values that modules take and return."""

import copy
import dataclasses
import random
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch

from kernelpair.model.measurements import TensorSpec

# Up to this element count, computing on the CPU is faster than loading the GPU kernels.
MAX_CPU_ELEMENTS = 1 << 17
CHUNK_ELEMENTS = 1 << 24


class MemoryPolicy:
    offload_to_host = False
    """If true, the check's tensor copies stay in host memory and move to the GPU one chunk at a time."""


def select_storage_device(tensor: torch.Tensor, device: str) -> str:
    return "cpu" if MemoryPolicy.offload_to_host or tensor.numel() <= MAX_CPU_ELEMENTS else device


def iter_flat_chunks(*tensors: torch.Tensor) -> Iterator[tuple[slice, list[torch.Tensor]]]:
    """Yield each slice of the flattened `tensors` with their chunks, on the fastest device for their size."""
    flattened = [tensor.reshape(-1) for tensor in tensors]
    element_count = flattened[0].numel()
    device = "cuda" if element_count > MAX_CPU_ELEMENTS and torch.cuda.is_initialized() else "cpu"
    for start in range(0, element_count, CHUNK_ELEMENTS):
        chunk_slice = slice(start, start + CHUNK_ELEMENTS)
        yield chunk_slice, [flat[chunk_slice].to(device) for flat in flattened]


class NamedValues(dict[str, Any]):
    """A dict whose keys are complete display names, such as `the gradient of weight`."""


def iter_leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Yield the leaves of lists, tuples, dicts and dataclasses, with names such as `output[1]['mean']`."""
    if dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from iter_leaves(item, key if isinstance(value, NamedValues) else f"{path}[{key!r}]")
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from iter_leaves(item, f"{path}[{index}]")
    elif value is not None:
        yield path, value


def collect_tensors(value: Any, path: str = "") -> dict[str, torch.Tensor]:
    return {name: leaf for name, leaf in iter_leaves(value, path) if isinstance(leaf, torch.Tensor)}


def has_empty_tensor(value: Any) -> bool:
    return any(tensor.numel() == 0 for tensor in collect_tensors(value).values())


def format_dtype(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def describe_tensors(inputs: list[Any]) -> tuple[TensorSpec, ...]:
    tensors = collect_tensors(inputs).values()
    return tuple(TensorSpec(tuple(t.shape), format_dtype(t.dtype)) for t in tensors)


def collect_weights(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    """Return the parameters, buffers and plain tensor attributes of `module`, by name."""
    weights: dict[str, torch.Tensor] = {**dict(module.named_parameters()), **dict(module.named_buffers())}
    for prefix, child in module.named_modules():
        for name, value in vars(child).items():
            if name not in ("_parameters", "_buffers", "_modules"):
                weights |= collect_tensors(value, f"{prefix}.{name}".lstrip("."))
    first_names = {id(tensor): name for name, tensor in reversed(weights.items())}
    return {
        name: tensor
        for name, tensor in weights.items()
        if first_names[id(tensor)] == name and not torch.nn.parameter.is_lazy(tensor)
    }


def map_tensors(transform: Callable[[torch.Tensor], torch.Tensor], value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return transform(value)
    if isinstance(value, dict):
        return type(value)({key: map_tensors(transform, item) for key, item in value.items()})
    if isinstance(value, list | tuple):
        items = [map_tensors(transform, item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if isinstance(value, torch.nn.Module):  # such as a KV cache, which a call mutates
        return copy.deepcopy(value)
    if dataclasses.is_dataclass(value) and hasattr(value, "__dict__") and not isinstance(value, type):
        value = copy.copy(value)
        vars(value).update(map_tensors(transform, vars(value)))
    return value


def snapshot_tensor(tensor: torch.Tensor, *, non_blocking: bool = False) -> torch.Tensor:
    """Return a dense copy of `tensor`, on the device where it is fastest to compare.

    With `non_blocking`, a small copy is valid only after the device is synchronized.
    """
    dense = _unpack(tensor.detach()) if tensor.layout == torch.strided else tensor.to_dense()
    return dense.to(
        select_storage_device(dense, dense.device.type),
        non_blocking=non_blocking and dense.numel() <= MAX_CPU_ELEMENTS and not dense.is_conj(),
        memory_format=torch.contiguous_format,
        copy=True,
    )


def _unpack(tensor: torch.Tensor) -> torch.Tensor:
    """Return packed FP4 values as bytes, since torch has almost no operators for them."""
    return tensor.view(torch.uint8) if tensor.dtype == torch.float4_e2m1fn_x2 else tensor


def is_bitwise_equal(first: torch.Tensor, second: torch.Tensor) -> bool:
    """Return whether the tensors are equal bit for bit, so that a NaN equals itself."""
    if first.shape != second.shape or first.dtype != second.dtype:
        return False
    dense = (_unpack(tensor.detach().to_dense()).resolve_conj() for tensor in (first, second))
    return all(
        torch.equal(_view_as_integers(a.contiguous()), _view_as_integers(b.contiguous()))
        for _, (a, b) in iter_flat_chunks(*dense)
    )


def _view_as_integers(flat: torch.Tensor) -> torch.Tensor:
    """View `flat` as the widest integer type that fits its elements, since fewer elements compare faster."""
    integer_dtype = {1: torch.uint8, 2: torch.int16, 4: torch.int32}.get(flat.element_size(), torch.int64)
    return flat.as_strided(flat.shape, (1,)).view(integer_dtype)


def to_multi_index(flat_index: int, shape: Iterable[int]) -> tuple[int, ...]:
    """Return the index in `shape` of the element at `flat_index` in the flattened tensor."""
    return tuple(map(int, torch.unravel_index(torch.tensor(flat_index), tuple(shape) or (1,))))


def count_bytes(tensors: Iterable[torch.Tensor]) -> int:
    return sum(tensor.numel() * tensor.element_size() for tensor in tensors)


def derive_seed(seed: int, purpose: object) -> int:
    """Return a seed that is unrelated to those of other purposes and of adjacent values of `seed`."""
    return random.Random(f"{seed} {purpose}").getrandbits(30)


def seed_everything(seed: int) -> None:
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed(seed)


@contextmanager
def poison_allocations() -> Iterator[None]:
    """Make `torch.empty` and similar functions return NaN, or the largest integer, not stale memory."""
    was_enabled = torch.are_deterministic_algorithms_enabled()
    was_warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    warnings.filterwarnings("ignore", message=r"(?s).*deterministic")
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(was_enabled, warn_only=was_warn_only)
