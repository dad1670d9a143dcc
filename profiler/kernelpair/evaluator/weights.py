"""Matches the weights of the two implementations, and assigns and perturbs them."""

from collections.abc import Container, Mapping
from dataclasses import dataclass

import torch

from kernelpair.evaluator.transforms import assign_values, perturb_weight
from kernelpair.worker.loaded_pair import BuiltModule
from kernelpair.worker.tensors import collect_weights, is_bitwise_equal

Weights = Mapping[str, torch.Tensor]


@dataclass(frozen=True)
class WeightMatching:
    name_map: dict[str, str]
    """Maps the name of each matched reference weight to its name in the kernel."""
    differing_names: frozenset[str]
    """The matched weights whose values differ although both implementations used the same seed."""
    guessed_names: frozenset[str]
    """The weights that are matched only by their order among tensors of equal values."""
    unmatched_names: tuple[str, ...]
    """The kernel's tensors that match no reference weight. They may be packed or folded weights."""
    has_same_rng_state: bool


def match_weights(reference: BuiltModule, reference_weights: Weights, kernel: BuiltModule) -> WeightMatching:
    """Match weights by name, and then by value where the same seed produced equal tensors."""
    expected, actual = reference_weights, collect_weights(kernel.module)
    name_map = {
        name: name
        for name, tensor in expected.items()
        if name in actual and _has_same_shape(actual[name], tensor)
    }
    differing_names = frozenset(
        name for name in name_map if not _has_same_values(actual[name], expected[name])
    )
    unmatched_expected, unmatched_actual = (
        [name for name in weights if name not in name_map] for weights in (expected, actual)
    )
    names_by_candidates: dict[tuple[str, ...], list[str]] = {}
    for name in unmatched_expected:
        candidates = (
            kernel_name
            for kernel_name in unmatched_actual
            if _has_same_shape(actual[kernel_name], expected[name])
            and actual[kernel_name].is_floating_point() == expected[name].is_floating_point()
            and _has_same_values(actual[kernel_name], expected[name])
        )
        names_by_candidates.setdefault(tuple(candidates), []).append(name)
    guessed_names: set[str] = set()
    for kernel_names, names in names_by_candidates.items():
        if len(kernel_names) == len(names):
            name_map.update(zip(names, kernel_names, strict=True))
            guessed_names.update(names if len(names) > 1 else ())
    return WeightMatching(
        name_map,
        differing_names,
        frozenset(guessed_names),
        unmatched_names=tuple(
            name for name in actual if name not in name_map.values() and _may_hold_weight(actual[name])
        ),
        has_same_rng_state=torch.equal(reference.random_state, kernel.random_state),
    )


def assign_weights(module: torch.nn.Module, values: Weights) -> None:
    targets = collect_weights(module) if values else {}
    for name, value in values.items():
        if targets[name].layout == torch.strided:
            assign_values(targets[name], value.reshape(targets[name].shape))
        elif not is_bitwise_equal(value, targets[name]):
            targets[name].detach().copy_(value)


def perturb_weights(
    weights: Weights, trainable_names: Container[str], seed: int, *, includes_integers: bool
) -> dict[str, torch.Tensor]:
    """Return perturbed values for the weights that training or calibration would change."""
    names = [
        name
        for name, tensor in weights.items()
        if (_can_perturb(tensor) and (name in trainable_names or _is_default(tensor)))
        or (includes_integers and _is_zero_point(tensor))
    ]
    return {name: perturb_weight(weights[name], seed, index) for index, name in enumerate(names)}


def enlarge_scalar_weights(weights: Weights) -> dict[str, torch.Tensor]:
    """Return magnitudes above 1 for weights that start at a constant other than 0 or 1, such as slopes."""
    return {
        name: (2 * weight.double() + weight.double().sign()).to(weight.dtype)
        for name, weight in weights.items()
        if _can_perturb(weight)
        and weight.squeeze().dim() <= 1
        and is_uniform(weight)
        and not _is_default(weight)
    }


def is_uniform(tensor: torch.Tensor) -> bool:
    values = tensor.detach().reshape(-1).double()
    return bool((values == values[:1]).all())


def _can_perturb(tensor: torch.Tensor) -> bool:
    is_supported = tensor.dtype not in (torch.float4_e2m1fn_x2, torch.float8_e8m0fnu)
    return (
        tensor.is_floating_point() and is_supported and tensor.layout == torch.strided and tensor.numel() > 0
    )


def _has_same_shape(tensor: torch.Tensor, other: torch.Tensor) -> bool:
    """Return whether `tensor` and `other` have the same shape, ignoring dimensions of size 1."""
    return [size for size in tensor.shape if size != 1] == [size for size in other.shape if size != 1]


def _has_same_values(tensor: torch.Tensor, other: torch.Tensor) -> bool:
    reshaped = other if other.shape == tensor.shape else other.reshape(tensor.shape)
    return is_bitwise_equal(reshaped.to(tensor.dtype), tensor)


def _is_default(buffer: torch.Tensor) -> bool:
    """Return whether `buffer` is a vector of all zeros or all ones, as running statistics start.

    Other buffers are not perturbed, since a kernel may validly hard-code a mask or a table.
    """
    values = buffer.detach().cpu().double()
    return sum(size > 1 for size in buffer.shape) <= 1 and bool((values == 0).all() or (values == 1).all())


def _is_zero_point(buffer: torch.Tensor) -> bool:
    is_quantized = buffer.dtype in (torch.int8, torch.uint8, torch.int16, torch.int32)
    return is_quantized and buffer.layout == torch.strided and _is_default(buffer) and not buffer.any()


def _may_hold_weight(tensor: torch.Tensor) -> bool:
    """Return False for an index table, and for a buffer that was allocated but never written."""
    if _can_perturb(tensor):
        return not tensor.isnan().all()
    return tensor.is_floating_point() or tensor.dtype not in (torch.int64, torch.bool)
