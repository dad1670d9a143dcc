"""Infers how each input may be varied, from two draws of it and from how the reference uses it.

A kernel may rely on what every draw has in common. `transform_input` preserves equal elements and zeros by
construction; this module finds the other invariants.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch

from kernelpair.evaluator.input_noise import sample_finite_values
from kernelpair.model.failure import InputTransform
from kernelpair.worker.storages import has_plain_storage
from kernelpair.worker.tensors import is_bitwise_equal

MIN_SORTED_EVIDENCE_BITS = 20
MAX_ANALYZED_ELEMENTS = 1 << 16
_MASK_NAME = re.compile(r"mask|valid|keep", re.IGNORECASE)
_VARIABLE_DTYPES = (
    *(torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2),
    *(torch.int64, torch.int32, torch.int16, torch.int8),
)


@dataclass(frozen=True)
class InputUsage:
    """How the reference uses one input."""

    parameter_name: str
    reaches_output: bool
    is_index: bool
    is_exponentiated: bool
    is_modified: bool
    is_only_input: bool


@dataclass(frozen=True)
class InputStructure:
    allows_signs: bool = False
    allows_scaling: bool = False
    is_float: bool = False
    is_integer_valued: bool = False
    is_constant: bool = False
    """Whether the input is identical in both draws."""
    fill_value: float | None = None
    """The value of every element, if the input is a placeholder for arbitrary data, such as `torch.ones`."""
    is_mask: bool = False
    min_value: float = 0
    max_value: float = 0
    distribution_dim: int | None = None
    """The dimension along which the input holds probabilities or log-probabilities."""
    base_transform: InputTransform = InputTransform()  # noqa: RUF009 (it is frozen)
    """The invariants that each transform must restore."""

    @property
    def is_variable(self) -> bool:
        return self.allows_signs or self.allows_scaling


def infer_structure(provided: torch.Tensor, other_draw: torch.Tensor, usage: InputUsage) -> InputStructure:
    if not (has_plain_storage(provided) and provided.dtype in (*_VARIABLE_DTYPES, torch.bool)):
        return InputStructure()
    if not len(sample := sample_finite_values(provided)):
        return InputStructure()
    low, high = map(float, sample.aminmax())
    is_constant, is_float = is_bitwise_equal(provided, other_draw), provided.is_floating_point()
    is_integer_valued = torch.equal(sample, sample.round())
    fixed = InputStructure(False, False, is_float, is_integer_valued, is_constant, None, False, low, high)

    if is_constant and low == high and bool((provided.double() == low).all()):
        if usage.is_modified or not usage.reaches_output:
            return fixed
        is_mask = provided.dtype == torch.bool or bool(_MASK_NAME.search(usage.parameter_name))
        if is_mask and low == 1 and provided.dim() and provided.shape[-1] > 1:
            return replace(fixed, fill_value=low, is_mask=True)
        is_data = not (usage.is_index or is_mask) and (is_float or provided.numel() > 1)
        return replace(fixed, fill_value=low) if is_data else fixed

    is_placeholder = is_constant and is_float and usage.is_only_input  # such as `torch.eye`
    is_two_valued = not is_placeholder and bool(((sample == low) | (sample == high)).all())
    if is_integer_valued and (usage.is_index or is_two_valued or not usage.reaches_output):
        return fixed
    draws = [provided] if is_constant or other_draw.shape != provided.shape else [provided, other_draw]
    dims = [dim for dim, size in enumerate(provided.shape) if size > 1]
    sorted_dims = tuple((dim, order) for dim in dims if (order := _find_sort_order(draws, dim)) is not None)
    if sorted_dims and not is_float and not is_constant:  # offsets or boundaries
        return fixed
    allows_signs, allows_scaling = not (high <= 0 and usage.is_exponentiated), is_float
    for dim in dims if is_float and not (is_placeholder and is_integer_valued) else ():
        if _is_normalized(draws, dim, lambda rows: rows.sum(-1) - 1):
            return replace(fixed, distribution_dim=dim if low >= 0 else None)
        if _is_normalized(draws, dim, lambda rows: rows.logsumexp(-1)):
            return replace(fixed, distribution_dim=dim)
        if _is_normalized(draws, dim, lambda rows: rows.sum(-1) / rows.norm(dim=-1)):  # centered
            return fixed
        if _is_normalized(draws, dim, lambda rows: rows.norm(dim=-1) - 1):
            allows_scaling = False
            allows_signs &= not _is_square(provided)  # it may be orthogonal
    allows_signs &= not (is_float and all(map(_is_positive_definite, draws)))
    allows_signs &= not (is_float and bool((sample.frexp().mantissa == 0.5).all()))  # power-of-two scales
    allows_signs &= not (low < 0 < high and all(map(_has_negated_elements, draws)))
    return replace(
        fixed,
        allows_signs=allows_signs,
        allows_scaling=allows_scaling,
        base_transform=InputTransform(
            min_magnitude=1 if is_integer_valued else _get_min_magnitude(sample) if allows_scaling else 0,
            keeps_zeros=_has_structural_zeros(sample),
            integer_limits=(int(low), int(high))
            if is_integer_valued and low < 0 < high and not is_float
            else None,
            sorted_dims=sorted_dims,
            keeps_shared_elements=len(draws) == 2 and _has_shared_elements(provided, other_draw),
        ),
    )


def _get_rows(tensor: torch.Tensor, dim: int, max_elements: int) -> torch.Tensor:
    """Return the first vectors along `dim`, at least one, as a float64 matrix on the CPU."""
    rows = tensor.detach().movedim(dim, -1)
    while rows.dim() > 1 and rows.numel() > max_elements:
        count = max_elements // rows[0].numel()
        rows = rows[:count] if count > 1 else rows[0]
    return rows.cpu().double().reshape(-1, rows.shape[-1])


def _find_sort_order(draws: list[torch.Tensor], dim: int) -> bool | None:
    """Return whether the order along `dim` is descending, or None if chance could explain it."""
    first = _get_rows(draws[0], dim, 1)[0, :16].tolist()
    if first not in (sorted(first), sorted(first, reverse=True)):
        return None
    steps = torch.cat([_get_rows(draw, dim, MAX_ANALYZED_ELEMENTS).diff() for draw in draws]).nan_to_num()
    # Each strict step halves, at least, the probability that random data is sorted.
    distinct_counts = steps.count_nonzero(-1).double() + 1
    if float((distinct_counts + 1).lgamma().sum()) / math.log(2) < MIN_SORTED_EVIDENCE_BITS:
        return None
    return False if bool((steps >= 0).all()) else True if bool((steps <= 0).all()) else None


def _is_normalized(
    draws: list[torch.Tensor], dim: int, get_residual: Callable[[torch.Tensor], torch.Tensor]
) -> bool:
    tolerance = max(min(2 * torch.finfo(draws[0].dtype).eps, 0.05), 1e-4)
    if not abs(float(get_residual(_get_rows(draws[0], dim, 1)))) <= tolerance:
        return False
    rows = torch.cat([_get_rows(draw, dim, MAX_ANALYZED_ELEMENTS) for draw in draws])
    return tolerance ** len(rows) < 2e-4 and bool((get_residual(rows).abs() <= tolerance).all())


def _get_min_magnitude(sample: torch.Tensor) -> float:
    """Return the margin by which inputs of one sign avoid 0, so that a maximum which includes 0 differs."""
    return float(2.0 ** (math.floor(math.log2(sample[sample != 0].abs().median())) - 1))


def _has_structural_zeros(sample: torch.Tensor) -> bool:
    """Return whether 0 is far more frequent than any other value, as in a sparse or triangular tensor."""
    if not (zero_count := int((sample == 0).sum())):
        return False
    counts = sample[sample != 0].unique(return_counts=True)[1].tolist()
    return zero_count > 2 * int(max(counts, default=0))


def _has_negated_elements(tensor: torch.Tensor) -> bool:
    """Return whether `tensor` is antisymmetric, or its rows hold each value and its negation."""
    if not tensor.dim():
        return False
    rows = _get_rows(tensor, -1, MAX_ANALYZED_ELEMENTS)
    pairs = [] if rows.shape[-1] % 2 else [rows.chunk(2, -1), (rows[:, ::2], rows[:, 1::2])]
    if _is_square(tensor):
        block = _get_leading_block(tensor)
        pairs.append((block, block.T))
    return any(bool(first.any()) and torch.equal(first, -second) for first, second in pairs)


def _get_leading_block(tensor: torch.Tensor) -> torch.Tensor:
    return tensor[(0,) * (tensor.dim() - 2)][:64, :64].cpu().double()


def _is_square(tensor: torch.Tensor) -> bool:
    return tensor.dim() > 1 and tensor.shape[-1] == tensor.shape[-2] > 1


def _is_positive_definite(tensor: torch.Tensor) -> bool:
    """Return whether the first matrix of `tensor` has a symmetric, positive semidefinite leading block."""
    if not _is_square(tensor):
        return False
    matrix = _get_leading_block(tensor)
    if not torch.allclose(matrix, matrix.T, 1e-2, 1e-5 * float(matrix.abs().max())):
        return False
    shift = 1e-2 * matrix.diagonal().abs().max() * torch.eye(len(matrix))  # admits semidefinite matrices
    return int(torch.linalg.cholesky_ex(matrix + shift).info) == 0


def _has_shared_elements(provided: torch.Tensor, other_draw: torch.Tensor) -> bool:
    """Return whether more elements are equal in both draws than by chance, as on a unit diagonal."""
    first, second = (
        draw.reshape(-1)[:MAX_ANALYZED_ELEMENTS].cpu().double() for draw in (provided, other_draw)
    )
    if (shared_count := int((first == second).sum())) < 2:
        return False
    # The probability that two unrelated elements are equal, estimated from distant pairs.
    chance_count = int((first == second.roll(len(second) // 2 + 1)).sum())
    is_zero = (first == 0) & (second == 0)
    return bool(is_zero.sum() > len(first) // 8 and is_zero.sum() > 0.9 * (first == 0).sum()) or (
        shared_count > chance_count + 6 * math.sqrt(chance_count) + 1
    )
