"""Computes the typical magnitude of each output, which its tolerance is relative to."""

from collections.abc import Mapping

import torch

from kernelpair.evaluator.precision import FLOAT32, get_dtype_precision
from kernelpair.evaluator.tolerance import compute_scale
from kernelpair.worker.adapters.dataflow import Operation, Provenance
from kernelpair.worker.execution.observation import Observation


def compute_output_scales(
    expected: Observation,
    min_scales: Mapping[str, float],
    factor: float,
    gradient_provenance: Mapping[str, Provenance],
) -> dict[str, float]:
    """Return each output's typical magnitude, for inputs that are `factor` times the provided ones.

    It is at least `min_scales`, the magnitude on the provided inputs. That minimum covers cancellation such
    as `exp(x) - 1`, which kernels compute in float32. On small inputs it is reduced to match, or else a
    16-bit output would be smaller than its own tolerance.

    Once an exponential saturates, a gradient through it is the near-zero difference of terms that have
    grown with the inputs. Its rounding error is relative to those terms.
    """
    scales = {}
    for name, values in expected.tensors.items():
        is_reduced = factor < 1 and values.dtype in (torch.float16, torch.bfloat16)
        weight = FLOAT32.floor / get_dtype_precision(values.dtype).floor if is_reduced else 1
        scales[name] = max(compute_scale(values), weight * min_scales.get(name, 0))
    growth = max(
        (scales[name] / minimum for name, minimum in min_scales.items() if minimum and name in scales),
        default=1,
    )
    for name, provenance in gradient_provenance.items() if factor > 1 else ():
        if Operation.EXPONENTIAL in provenance:
            term_growth = max(growth, factor**2) if Operation.MATMUL in provenance else min(growth, factor**3)
            scales[name] = max(scales[name], min_scales[name] * term_growth)
    return scales
