"""Copies nested inputs storage by storage, which preserves strides, storage offsets and aliasing."""

from collections.abc import Callable
from typing import Any

import torch

from kernelpair.worker.tensors import collect_tensors, map_tensors


def has_plain_storage(tensor: torch.Tensor) -> bool:
    """Return whether `tensor` is fully described by its storage, offset, shape and strides."""
    return (
        type(tensor) in (torch.Tensor, torch.nn.Parameter)
        and tensor.layout == torch.strided
        and not (tensor.is_quantized or tensor.is_nested or tensor.is_conj() or tensor.is_neg())
    )


def view_storage(tensor: torch.Tensor, dtype: torch.dtype | None = None) -> torch.Tensor:
    """Return the whole storage of `tensor` as a vector of `dtype`, by default the tensor's own."""
    return _create_view(tensor.untyped_storage(), dtype or tensor.dtype)


def create_view_like(
    tensor: torch.Tensor, storage: torch.UntypedStorage, offset: int = 0, dtype: torch.dtype | None = None
) -> torch.Tensor:
    """Return a view of `storage` with the layout of `tensor`, moved by `offset` elements."""
    layout = tensor.storage_offset() + offset, tensor.shape, tensor.stride()
    return _create_view(storage, dtype or tensor.dtype, *layout)


def _create_view(storage: torch.UntypedStorage, dtype: torch.dtype, *layout: Any) -> torch.Tensor:
    return torch.empty(0, dtype=dtype, device=storage.device).set_(storage, *layout)


def copy_tensors(
    value: Any,
    device: str | Callable[[torch.Tensor], str] | None = None,
    float_dtype: torch.dtype | None = None,
    *,
    shares_resident: bool = False,
) -> Any:
    """Return `value` with each tensor copied. Tensors that share a storage share its copy.

    `device` may be a function of the tensor, and defaults to the tensor's own. Floating-point tensors are
    cast to `float_dtype`, if it is given. With `shares_resident`, a tensor that is on `device` is not copied.
    """
    storages: dict[object, torch.UntypedStorage] = {}
    copies: dict[int, torch.Tensor] = {}

    def copy_tensor(tensor: torch.Tensor) -> torch.Tensor:
        target = (device(tensor) if callable(device) else device) or tensor.device.type
        if shares_resident and tensor.device.type == target:
            return tensor
        is_cast = tensor.is_floating_point() and tensor.dtype != torch.float4_e2m1fn_x2
        dtype = float_dtype if float_dtype and is_cast else tensor.dtype
        if not has_plain_storage(tensor):
            return tensor.detach().to(target, dtype, copy=True)
        dtypes = (torch.uint8, torch.uint8) if dtype == tensor.dtype else (tensor.dtype, dtype)
        if (key := (tensor.untyped_storage()._cdata, dtypes)) not in storages:
            source = view_storage(tensor, dtypes[0])
            copy = source.to(target, dtypes[1], non_blocking=target == "cuda", copy=True)
            storages[key] = copy.untyped_storage()
        return create_view_like(tensor, storages[key], dtype=dtype)

    def copy_once(tensor: torch.Tensor) -> torch.Tensor:
        if id(tensor) not in copies:
            copies[id(tensor)] = copy_tensor(tensor)
        return copies[id(tensor)]

    return map_tensors(copy_once, value)


def refill_tensors(targets: list[Any], sources: list[Any]) -> list[Any] | None:
    """Copy the values of `sources` to the addresses of `targets`, and return `sources` with those tensors.

    Returns None, and copies nothing, if their layouts or aliasing differ.
    """
    old, new = (list(collect_tensors(each).values()) for each in (targets, sources))
    if not (old and all(map(has_plain_storage, old + new))) or _get_layouts(old) != _get_layouts(new):
        return None
    by_storage = {
        target.untyped_storage()._cdata: (target, source) for target, source in zip(old, new, strict=True)
    }
    for target, source in by_storage.values():
        view_storage(target, torch.uint8).copy_(
            view_storage(source, torch.uint8), non_blocking=target.is_cuda
        )
    torch.autograd.graph.increment_version(old)  # as an in-place operation on each tensor would
    replacements = dict(zip(map(id, new), old, strict=True))
    return list(map_tensors(lambda tensor: replacements[id(tensor)], sources))


def get_layout(tensor: torch.Tensor) -> tuple[object, ...]:
    return (
        tensor.dtype,
        tensor.shape,
        tensor.stride(),
        tensor.storage_offset(),
        tensor.untyped_storage().nbytes(),
    )


def _get_layouts(tensors: list[torch.Tensor]) -> list[object]:
    first_indices: dict[int, int] = {}
    return [
        (first_indices.setdefault(tensor.untyped_storage()._cdata, index), *get_layout(tensor))
        for index, tensor in enumerate(tensors)
    ]
