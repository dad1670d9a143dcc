"""Multiplies inputs and weights by random elementwise noise. Indices, masks and labels are not changed."""

from collections.abc import Callable
from typing import Any

import torch

from kernelpair.evaluator.transforms import assign_values
from kernelpair.worker.storages import copy_tensors, has_plain_storage
from kernelpair.worker.tensors import collect_tensors

_SAMPLE_ELEMENTS = 1 << 16


def is_continuous(tensor: torch.Tensor) -> bool:
    """Return whether `tensor` holds non-integer floats of at least 16 bits, unlike labels and masks."""
    if not tensor.is_floating_point() or tensor.layout != torch.strided or tensor.element_size() < 2:
        return False
    # The small sample is nearly always sufficient.
    samples = (sample_finite_values(tensor, count) for count in (64, _SAMPLE_ELEMENTS))
    return any(bool((sample != sample.round()).any()) for sample in samples)


def sample_finite_values(tensor: torch.Tensor, max_count: int = _SAMPLE_ELEMENTS) -> torch.Tensor:
    flat = tensor.detach().reshape(-1)
    sample = flat[:: flat.numel() // max_count | 1].cpu().double()
    return sample[sample.isfinite()]


def jitter_values(value: Any, seed: int, amount: float) -> Any:
    """Return a copy of `value` with each continuous element multiplied by a number within `amount` of 1."""
    return _multiply_by_noise(value, seed, lambda noise: noise.mul_(amount).add_(1))


def mix_signs(value: Any) -> Any:
    """Return a copy of `value` with about half of its continuous elements negated."""
    return _multiply_by_noise(value, 0, lambda noise: noise.ge_(0).mul_(2).sub_(1))


def _multiply_by_noise(value: Any, seed: int, get_factors: Callable[[torch.Tensor], torch.Tensor]) -> Any:
    """Return a copy of `value` multiplied by `get_factors(noise)`, where `noise` is uniform in [-1, 1).

    Infinities are not changed.
    """
    copied = copy_tensors(value)
    tensors = {id(tensor): tensor for tensor in collect_tensors(copied).values()}
    for index, tensor in enumerate(tensors.values()):
        if has_plain_storage(tensor) and is_continuous(tensor):
            generator = torch.Generator(tensor.device).manual_seed((seed << 16) + index)
            dtype = torch.promote_types(tensor.dtype, torch.float32)
            noise = torch.empty_like(tensor, dtype=dtype).uniform_(-1, 1, generator=generator)
            assign_values(tensor, get_factors(noise).masked_fill_(tensor.isinf(), 1).mul_(tensor))
    return copied
