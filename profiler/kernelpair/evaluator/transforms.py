"""Derives transformed inputs and perturbed weights from the provided ones.

This module imports only torch, because saved reproducers embed its text.
"""

import torch

_GOLDEN_RATIO = 0.618034
_MIN_WEIGHT_STEP = 0.15
_CHUNK_ELEMENTS = 1 << 24
_SHARPENING_EXPONENT = 4


def transform_input(
    given: torch.Tensor,
    other_draw: torch.Tensor,
    compute_device: str,
    *,
    seed: int,
    uniform_range: tuple[float, float] | None,
    signs: str,
    min_magnitude: float,
    keeps_zeros: bool,
    integer_limits: tuple[int, int] | None,
    factor: float,
    rounding_step: float,
    sharpened_dim: int | None,
    halves_slices: bool,
    zeroes_suffix: bool,
    sorted_dims: tuple[tuple[int, bool], ...],
    keeps_shared_elements: bool,
) -> torch.Tensor:
    """Return new values for `given`, which is not modified. Chunks of it are moved to `compute_device`.

    The steps are, in order:
    - replace the values with ones from `uniform_range`;
    - set the `signs`: "keep", "mixed", "negative" or "positive". The last two raise magnitudes to
      `min_magnitude`, but not zeros if `keeps_zeros`;
    - clamp to `integer_limits`, round to a multiple of `rounding_step`, and multiply by `factor`;
    - sharpen the distributions along `sharpened_dim`, and halve half of the slices along each dimension;
    - sort along each `(dim, descending)`, and restore the elements that equal those of `other_draw`;
    - zero the last quarter of each row.

    Random choices are a hash of the element's magnitude, so equal elements remain equal. That preserves
    duplicates and symmetry. Infinities, as in an attention mask, are not changed.
    """
    flat = given.reshape(-1)
    is_constant = uniform_range is not None and bool(
        (_upcast(flat[:_CHUNK_ELEMENTS]) == _upcast(flat[0])).all()
    )
    result = torch.empty_like(flat)
    for start in range(0, len(flat), _CHUNK_ELEMENTS):
        chunk = flat[start : start + _CHUNK_ELEMENTS].to(compute_device)
        values = original = chunk.long() if integer_limits else _upcast(chunk)
        if uniform_range is not None:
            keys = torch.arange(start, start + len(values), device=values.device) if is_constant else values
            low, high = uniform_range
            values = (_hash_values(keys, seed + 1).double() / 2**32 + 0.5) * (high - low) + low
            values = (values if given.is_floating_point() else values.floor()).to(original.dtype)
        if signs == "mixed":
            values = values.where(_hash_values(values.abs(), seed) < 0, -values)
        elif signs != "keep":
            magnitudes = _raise_magnitudes(values.abs(), min_magnitude, keeps_zeros)
            values = magnitudes if signs == "positive" else -magnitudes
        if integer_limits:
            values = values.clamp(*integer_limits)
        if rounding_step:
            values = (values / rounding_step).round() * rounding_step
        if given.is_floating_point():
            limit = torch.finfo(given.dtype).max
            values = (values * factor).clamp(-limit, limit).where(~original.isinf(), original)
            values = values + 0.0  # turns -0.0 into 0.0
        result[start : start + len(values)] = values.to(given.dtype)
    result = result.view(given.shape)
    if sharpened_dim is not None:
        result = _sharpen_distributions(result, sharpened_dim)
    if halves_slices:
        result = _halve_slices(result, seed)
    for dim, is_descending in sorted_dims:
        result = _upcast(result).sort(dim, descending=is_descending).values.to(given.dtype)
    if keeps_shared_elements:
        result = _upcast(result).where(_upcast(given) != _upcast(other_draw), _upcast(given)).to(given.dtype)
    if zeroes_suffix:
        result[..., -max(1, result.shape[-1] // 4) :] = 0
    return result


def assign_values(target: torch.Tensor, values: torch.Tensor) -> None:
    """Copy `values` to `target`, which may be broadcast."""
    for dim, stride in enumerate(target.stride()):
        if stride == 0 and target.shape[dim] > 1:
            target, values = target.narrow(dim, 0, 1), values.narrow(dim, 0, 1)
    target.detach().copy_(values, non_blocking=target.is_cuda)


def perturb_weight(weight: torch.Tensor, seed: int, index: int) -> torch.Tensor:
    """Return `weight`, the `index`-th of its module, with each element changed by 15% to 65%.

    Signs are kept. A weight of all zeros gets values of both signs, or from 1 to 3 if it is an integer.
    """
    generator = torch.Generator().manual_seed(seed + index)
    if not weight.is_floating_point():
        return torch.randint(1, 4, weight.shape, generator=generator, dtype=weight.dtype)
    values = _upcast(weight.detach().cpu())
    noise = torch.rand(values.shape, generator=generator) if values.numel() > 1 else torch.zeros(values.shape)
    # The steps of scalars are spread out, so that two of them cannot get similar values by chance.
    step = (noise + (seed % 1000 + index) * _GOLDEN_RATIO) % 1 - 0.5
    step += _MIN_WEIGHT_STEP * step.sign()
    limit = torch.finfo(weight.dtype).max
    return (values * (1 + step) if values.any() else step).clamp(-limit, limit).to(weight.dtype)


def flip_weight_signs(weight: torch.Tensor, seed: int) -> torch.Tensor:
    """Return `weight` with the first element, and about half of the others, negated."""
    values = _upcast(weight).reshape(-1)
    is_flipped = _hash_values(values, seed) < 0
    is_flipped[0] = True
    return values.where(~is_flipped, -values).view(weight.shape).to(weight.dtype)


def _raise_magnitudes(magnitudes: torch.Tensor, minimum: float, keeps_zeros: bool) -> torch.Tensor:
    """Double each value until it reaches `minimum`, a power of two, which keeps it on any binary grid."""
    if magnitudes.is_floating_point() and minimum:
        magnitudes = magnitudes.where(magnitudes >= minimum, magnitudes.frexp().mantissa * (2 * minimum))
    return magnitudes if keeps_zeros else magnitudes.masked_fill(magnitudes == 0, minimum)


def _sharpen_distributions(values: torch.Tensor, dim: int) -> torch.Tensor:
    """Return lower-entropy `values`, which are probabilities or log-probabilities along `dim`."""
    wide = _upcast(values)
    if bool((wide < 0).any()):
        return (wide * _SHARPENING_EXPONENT).log_softmax(dim).to(values.dtype)
    return (wide.log() * _SHARPENING_EXPONENT).softmax(dim).to(values.dtype)


def _halve_slices(values: torch.Tensor, seed: int) -> torch.Tensor:
    """Halve about half of the slices along each dimension of `values`.

    Slices are chosen by a checksum of their magnitudes, so that equal and transposed slices remain so.
    """
    bits_dtype = getattr(torch, f"int{8 * values.element_size()}")
    bits, result = values.view(bits_dtype), _upcast(values).clone()
    for dim in range(values.dim()):
        other_dims = [other_dim for other_dim in range(values.dim()) if other_dim != dim]
        checksums = bits.sum(other_dims, keepdim=True, dtype=bits_dtype) if other_dims else bits
        keys = _hash_values(checksums & torch.iinfo(bits_dtype).max, seed)  # signs reach only the top bit
        result *= torch.where(keys > keys.median(), 0.5, 1)
    return result.to(values.dtype)


def _upcast(values: torch.Tensor) -> torch.Tensor:
    return values.float() if values.is_floating_point() and values.element_size() < 4 else values


def _hash_values(values: torch.Tensor, seed: int) -> torch.Tensor:
    """Return a pseudorandom int32 for each value, which is the same on every device."""
    bits = (values.float().view(torch.int32) if values.is_floating_point() else values.int()) ^ seed % 2**31
    for multiplier in (0x2C1B3C6D, 0x297A2D39, 0x45D9F3B):
        bits = (bits ^ (bits >> 15)) * multiplier
    return bits
