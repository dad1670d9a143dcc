"""Derives each output's precision from its dtype and from the roundings that feed it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import torch

from kernelpair.worker.adapters.dataflow import Operation, Origin, Provenance, Rounding
from kernelpair.worker.adapters.operators import is_quantized_dtype


@dataclass(frozen=True)
class Precision:
    floor: float
    """The error allowed in each element, relative to the element plus the output's typical magnitude."""
    jitter: float
    """The relative input perturbation that models rounding."""
    max_bias: float
    """The relative error allowed in the output as a whole. Rounding to nearest leaves almost none."""
    truncates_to_tf32: bool = False
    accumulator_error: float = 0
    """The error of a tensor core's sum, relative to the sum of its terms' magnitudes."""


FLOAT64 = Precision(2**-40, 2**-48, 2**-40)
FLOAT32 = Precision(2**-15, 2**-19, 2**-15)
TF32 = Precision(1.5e-3, 2**-11, 1.5e-3, truncates_to_tf32=True)
MIN_LARGE_FACTOR = 32
LARGE_JITTER_FACTOR, SCALED_FLOOR_FACTOR, ATTENTION_FLOOR_FACTOR = 8, 8, 256
TIGHT_FLOAT32_FLOOR, TIGHT_JITTER_DIVISOR = 2**-18, 16
MAX_ROUNDING_BIAS = 2**-5
# Measured on an H200, whose accumulator keeps about 14 bits for 8-bit operands.
MMA_PRECISIONS = {
    Operation.HALF_MMA: replace(FLOAT64, accumulator_error=2**-21),
    Operation.FP8_MMA: replace(FLOAT64, floor=2**-9, max_bias=2**-9, accumulator_error=2**-12),
}
QUANTIZED_ERROR_FACTOR = 4
"""Scales the accumulator error of quantized outputs, whose slack is not multiplied as a float's is."""


def get_dtype_precision(dtype: torch.dtype) -> Precision:
    if dtype in (torch.float32, torch.complex64):
        return FLOAT32
    if dtype == torch.complex32 or dtype.itemsize > 2 or not dtype.is_floating_point:
        return FLOAT64 if dtype != torch.complex32 else get_dtype_precision(torch.float16)
    epsilon = torch.finfo(dtype).eps
    return Precision(2 * epsilon, epsilon, min(epsilon, MAX_ROUNDING_BIAS))


def combine_precisions(precisions: Iterable[Precision]) -> Precision:
    floors, jitters, biases, truncations, accumulator_errors = zip(
        *(vars(precision).values() for precision in (FLOAT64, *precisions)), strict=True
    )
    return Precision(max(floors), max(jitters), max(biases), any(truncations), max(accumulator_errors))


def derive_precision(dtype: torch.dtype, reference: Provenance, kernel: Provenance) -> Precision:
    """Return the precision of an output of `dtype`, given its provenance in each implementation.

    Each rounding in `reference` counts. One in `kernel` counts only if the reference computes this output
    from data that is at least as narrow: a kernel may keep bfloat16 inputs in bfloat16, but may not narrow
    float32 ones. An integer or 8-bit output is quantized, so its own dtype adds no tolerance.
    """
    dtypes = {tag.dtype for tag in reference if isinstance(tag, Rounding) and tag.dtype.itemsize > 1}
    source_dtypes = {
        tag.dtype for tag in reference if isinstance(tag, Origin | Rounding) and tag.dtype.is_floating_point
    }
    max_epsilon = max(map(_get_epsilon, source_dtypes), default=_get_epsilon(torch.float32))
    for tag in kernel:
        if isinstance(tag, Rounding) and _get_epsilon(tag.dtype) <= max_epsilon:
            is_requantized = Operation.FP8_MMA_OF_ROUNDED_OPERAND in kernel and tag.dtype in source_dtypes
            if tag.dtype.itemsize > 1 or is_requantized:
                dtypes.add(tag.dtype)
    precisions = [
        *map(get_dtype_precision, dtypes),
        FLOAT32 if is_quantized_dtype(dtype) else get_dtype_precision(dtype),
    ]

    if Operation.TF32_MMA in kernel:
        precisions.append(TF32)
    max_operand_bytes = {Operation.HALF_MMA: 2, Operation.FP8_MMA: 1}
    for operation, precision in MMA_PRECISIONS.items():
        is_permitted = any(source.itemsize <= max_operand_bytes[operation] for source in source_dtypes)
        if is_permitted and operation in reference | kernel:
            margin = QUANTIZED_ERROR_FACTOR if is_quantized_dtype(dtype) else 1
            precisions.append(replace(precision, accumulator_error=margin * precision.accumulator_error))
    return combine_precisions(precisions)


def adapt_to_scaled_inputs(precision: Precision, factor: float, reference: Provenance) -> Precision:
    """Return `precision` for inputs that are `factor` times the provided ones, which amplifies rounding.

    A fused multiply-add changes an attention score of 100,000 by a hundredth, and its exponential by 1%.
    """
    if factor <= 1 or precision.jitter > FLOAT32.jitter:
        return precision
    is_large, floor = factor >= MIN_LARGE_FACTOR, precision.floor
    if Operation.EXPONENTIAL in reference:
        floor *= (
            ATTENTION_FLOOR_FACTOR
            if is_large and Operation.EXPONENTIAL_OF_MATMUL in reference
            else SCALED_FLOOR_FACTOR
        )
    jitter = precision.jitter * LARGE_JITTER_FACTOR if is_large else precision.jitter
    return replace(
        precision,
        floor=max(precision.floor, min(floor, FLOAT32.floor * ATTENTION_FLOOR_FACTOR)),
        jitter=jitter,
    )


def find_excess_downcast(
    downcast_dtypes: Iterable[torch.dtype], reference_dtypes: Iterable[torch.dtype]
) -> torch.dtype | None:
    """Return the coarsest of `downcast_dtypes`, if it is coarser than every float dtype of the reference."""
    coarsest = max(downcast_dtypes, key=_get_epsilon, default=None)
    epsilons = (_get_epsilon(dtype) for dtype in reference_dtypes if dtype.is_floating_point)
    return coarsest if coarsest and _get_epsilon(coarsest) > max(epsilons, default=1) else None


def tighten_precision(precision: Precision) -> Precision:
    """Return the precision for a kernel that has an excess downcast, which must then be shown to be harmless.

    The usual floor is sized for fast math and reordered sums, and would hide the downcast's error.
    """
    if precision.max_bias <= FLOAT32.max_bias:
        return replace(precision, floor=min(precision.floor, TIGHT_FLOAT32_FLOOR))
    return replace(precision, floor=precision.floor / 2, jitter=precision.jitter / TIGHT_JITTER_DIVISOR)


def is_narrow_float(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point and dtype.itemsize < 4


def has_narrow_scores(reference: Provenance, *, uses_tf32: bool) -> bool:
    """Return whether a value depends on the exponential of a matrix product that is rounded below float32."""
    dtypes = (tag.dtype for tag in reference if isinstance(tag, Origin | Rounding))
    is_narrow = uses_tf32 or any(map(is_narrow_float, dtypes))
    return is_narrow and Operation.EXPONENTIAL_OF_MATMUL in reference


def _get_epsilon(dtype: torch.dtype) -> float:
    return 0.5 if dtype == torch.float4_e2m1fn_x2 else torch.finfo(dtype).eps
