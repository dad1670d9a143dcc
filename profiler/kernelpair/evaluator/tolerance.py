"""Computes how far a kernel's output may differ from the reference's.

Each element may differ by the sum of two amounts:
- a floor, relative to the element and to the output's scale, which covers reordering and fast math;
- the slack of that element: how much the reference's output changes in float64, or on values that are
  perturbed by a rounding error. That covers cancellation, and values near a threshold.

An integer or 8-bit output has no floor. It must lie between the values that those runs produce.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch

from kernelpair.worker.adapters.operators import is_quantized_dtype
from kernelpair.worker.tensors import iter_flat_chunks, to_multi_index

SAMPLE_ELEMENTS = 1 << 16
SLACK_FACTOR = 3
# An element that rounding moves by a large fraction of itself has a heavy-tailed error.
UNDETERMINED_FRACTION, UNDETERMINED_SLACK_FACTOR = 0.1, 12
# Values this far above the scale, such as a mask's -1e9, do not indicate the other elements' error.
OUTLIER_FACTOR = 1000
MIN_GAIN_WEIGHT = 16
"""How many elements of at least the typical magnitude an estimate of the gain needs."""


@dataclass(frozen=True)
class Slack:
    """The largest decrease and increase of each flattened element. For floats, both are one tensor."""

    down: torch.Tensor
    up: torch.Tensor


@dataclass(frozen=True)
class Difference:
    element_count: int
    max_error: float | None
    mismatch_count: int = 0
    first_mismatch_index: int = 0
    last_mismatch_index: int = 0
    worst_index: tuple[int, ...] = ()
    worst_actual: float = 0
    worst_expected: float = 0


@dataclass(frozen=True)
class Bounds:
    relative: float
    absolute: float
    slack: Slack | None
    finite_only: bool

    @staticmethod
    def from_floor(
        expected: torch.Tensor, floor: float, scale: float, slack: Slack | None, finite_only: bool
    ) -> "Bounds":
        if is_quantized_dtype(expected.dtype):
            return Bounds(0, 0, slack, finite_only)
        absolute = floor * scale + (
            SLACK_FACTOR * _compute_typical_slack(slack.up, expected, scale) if slack else 0
        )
        absolute += torch.finfo(expected.dtype).smallest_normal  # a GPU may flush what is smaller to zero
        return Bounds(floor, absolute, slack, finite_only)


@dataclass(frozen=True)
class Mismatch:
    name: str
    actual: torch.Tensor
    expected: torch.Tensor
    bounds: Bounds
    difference: Difference


def compute_scale(expected: torch.Tensor) -> float:
    """Return the typical magnitude of `expected`: the mean, unless only outliers raise it above 1."""
    magnitudes = _sample_values(expected).abs().nan_to_num_(0, posinf=0)
    if not (nonzero_count := int(magnitudes.count_nonzero())):
        return 0
    if (mean := magnitudes.sum().item() / nonzero_count) <= 1:
        return mean
    if (
        nonzero_count - int((magnitudes > 1).sum()) > 0.1 * nonzero_count + 2
    ):  # the tenth percentile is then at most 1
        return 1
    return min(mean, max(1, _compute_quantile(magnitudes[magnitudes > 0], 0.1, interpolates=True)))


def widen_slack(slack: Slack | None, expected: torch.Tensor, variant: torch.Tensor) -> Slack:
    """Return `slack`, widened to cover the distance of `variant` from `expected`."""
    is_quantized = is_quantized_dtype(expected.dtype)
    if slack is None:
        dtype = torch.float64 if expected.element_size() == 8 else torch.float32
        zeros = torch.zeros(flatten_to_real(expected).shape, dtype=dtype, device=expected.device)
        slack = Slack(zeros.clone() if is_quantized else zeros, zeros)
    for chunk_slice, (expected_chunk, variant_chunk) in iter_widened_chunks(expected, variant):
        error = compute_distance(expected_chunk, variant_chunk)
        deviations = [(slack.up, error)]
        if is_quantized:
            deviations = [
                (slack.up, error.where(variant_chunk > expected_chunk, 0)),
                (slack.down, error.where(variant_chunk < expected_chunk, 0)),
            ]
        for largest, deviation in deviations:
            largest[chunk_slice] = torch.maximum(largest[chunk_slice], deviation.to(largest))
    return slack


def estimate_gain(actual: torch.Tensor, expected: torch.Tensor, scale: float) -> tuple[float, float]:
    """Return `g` such that `actual` is closest to `(1 + g) * expected`, and its standard error.

    Elements are weighted so that none above `scale` counts for more than another. With too few of them,
    both results are 0.
    """
    values, errors = _sample_values(expected), _sample_values(actual) - _sample_values(expected)
    is_finite = errors.isfinite()
    norms = values[is_finite].hypot(
        torch.tensor(scale + torch.finfo(torch.float32).tiny, dtype=torch.float64)
    )
    values, errors = values[is_finite] / norms, errors[is_finite] / norms
    if (weight := float(values @ values)) < MIN_GAIN_WEIGHT:
        return 0, 0
    gain = float(values @ errors) / weight
    return gain, float((values * (errors - gain * values)).norm()) / weight


def iter_compared_chunks(
    actual: torch.Tensor, expected: torch.Tensor, bounds: Bounds
) -> Iterator[tuple[slice, torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor]]:
    """Yield each chunk's slice, actual values, expected values, errors and mismatch mask."""
    for chunk_slice, (actual_chunk, expected_chunk) in iter_widened_chunks(actual, expected):
        error = compute_distance(actual_chunk, expected_chunk)
        allowed = expected_chunk.abs().double().nan_to_num(0, posinf=0) * bounds.relative + bounds.absolute
        if (slack := bounds.slack) and is_quantized_dtype(expected.dtype):
            down, up = (tensor[chunk_slice].to(allowed.device) for tensor in (slack.down, slack.up))
            allowed += torch.where(actual_chunk < expected_chunk, down, up)
        elif slack:
            deviations = slack.up[chunk_slice].to(allowed.device)
            is_undetermined = deviations > UNDETERMINED_FRACTION * expected_chunk.abs()
            allowed += deviations * torch.where(is_undetermined, UNDETERMINED_SLACK_FACTOR, SLACK_FACTOR)
        is_mismatch = error > allowed
        yield (
            chunk_slice,
            actual_chunk,
            expected_chunk,
            error,
            is_mismatch & expected_chunk.isfinite() if bounds.finite_only else is_mismatch,
        )


def compute_difference(actual: torch.Tensor, expected: torch.Tensor, bounds: Bounds) -> Difference:
    max_error, mismatch_count, first_index, last_index, worst_error, worst_flat_index = (
        0.0,
        0,
        -1,
        -1,
        -1.0,
        0,
    )
    for chunk_slice, _, _, error, is_mismatch in iter_compared_chunks(actual, expected, bounds):
        max_error = max(max_error, error.nan_to_num(posinf=0).max().item())
        if not (count := int(is_mismatch.sum())):
            continue
        mismatch_count += count
        mask = is_mismatch.to(torch.uint8)
        first_index = first_index if first_index >= 0 else chunk_slice.start + int(mask.argmax())
        last_index = chunk_slice.start + len(mask) - 1 - int(mask.flip(0).argmax())
        chunk_error, index = error.where(is_mismatch, 0).max(0)
        if chunk_error > worst_error:
            worst_error, worst_flat_index = float(chunk_error), chunk_slice.start + int(index)
    element_count = flatten_to_real(expected).numel()
    if not mismatch_count:
        return Difference(element_count, max_error if element_count else None)
    worst_index = to_multi_index(
        worst_flat_index // 2 if expected.is_complex() else worst_flat_index, expected.shape
    )
    values = (flatten_to_real(tensor)[worst_flat_index].item() for tensor in (actual, expected))
    return Difference(element_count, max_error, mismatch_count, first_index, last_index, worst_index, *values)


def _compute_typical_slack(slack: torch.Tensor, expected: torch.Tensor, scale: float) -> float:
    """Return the 90th percentile of `slack`, which is added to every element's tolerance.

    With few variants, the slack of a single element can be too small by chance.
    """
    deviations = _sample_values(slack)
    deviations = deviations[
        deviations.isfinite() & (_sample_values(expected).abs() <= OUTLIER_FACTOR * max(scale, 1))
    ]
    return _compute_quantile(deviations, 0.9, interpolates=False) if deviations.numel() else 0


def compute_distance(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    """Return the absolute difference: 0 for equal values, even NaN, and inf for other nonfinite ones."""
    error = (first - second).abs_()
    if error.is_floating_point() and error.is_cpu and math.isfinite(error.sum()):  # the common case
        return error
    is_equal = (first == second) | (first.isnan() & second.isnan())
    error = error if error.is_floating_point() else error.double().clamp(min=1)
    return error.nan_to_num(math.inf, posinf=math.inf).masked_fill(is_equal, 0)


def flatten_to_real(tensor: torch.Tensor) -> torch.Tensor:
    return (torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor).reshape(-1)


def _compute_quantile(values: torch.Tensor, fraction: float, *, interpolates: bool) -> float:
    """Return the `fraction` quantile. `torch.quantile` sorts all values, and takes ten times as long."""
    rank, remainder = divmod(fraction * (len(values) - 1), 1)
    lower = values.kthvalue(int(rank) + 1).values.item()
    return (
        lower + remainder * (values.kthvalue(int(rank) + 2).values.item() - lower)
        if interpolates and remainder
        else lower
    )


def _sample_values(tensor: torch.Tensor) -> torch.Tensor:
    values = flatten_to_real(tensor)
    return values[:: values.numel() // SAMPLE_ELEMENTS | 1].cpu().double()


def iter_widened_chunks(*tensors: torch.Tensor) -> Iterator[tuple[slice, list[torch.Tensor]]]:
    """Yield float64 or int64 chunks of `tensors`, so that a comparison needs little extra memory."""
    flattened = list(map(flatten_to_real, tensors))
    dtype = torch.float64 if any(tensor.is_floating_point() for tensor in flattened) else torch.int64
    for chunk_slice, chunks in iter_flat_chunks(*flattened):
        yield chunk_slice, [chunk.to(dtype) for chunk in chunks]
