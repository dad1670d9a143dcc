"""Compares the outputs and modified inputs of the two implementations for one call."""

from collections.abc import Callable, Container
from dataclasses import dataclass, field, replace

import torch

from kernelpair.evaluator.mismatch_messages import format_mismatch
from kernelpair.evaluator.precision import Precision
from kernelpair.evaluator.tolerance import SLACK_FACTOR, Bounds, Mismatch, compute_difference, estimate_gain
from kernelpair.evaluator.uncertainty import RunVariant, Uncertainty
from kernelpair.worker.adapters.operators import is_quantized_dtype
from kernelpair.worker.execution.observation import Observation

MIN_TESTED_BIAS = 2**-7
"""From bfloat16 down, an element may be off by several percent, so the output is also tested as a whole."""
GAIN_STANDARD_ERRORS = 4


@dataclass(frozen=True)
class Criteria:
    """The expected outputs of one `InputCase`, and the tolerances that apply to them."""

    expected: Observation
    scales: dict[str, float]
    get_precision: Callable[[str, bool], Precision]
    """Takes an output name, and whether to include the kernel's roundings, which costs one call."""
    run_variant: RunVariant
    has_discontinuities: bool = False
    user_tolerance: tuple[float, float] | None = None
    finite_only: bool = False
    _uncertainties: dict[Precision, Uncertainty] = field(default_factory=dict, init=False)

    def get_uncertainty(self, precision: Precision) -> Uncertainty:
        empty = Uncertainty(
            self.run_variant, self.expected.tensors, self.scales, precision, self.has_discontinuities
        )
        return self._uncertainties.setdefault(precision, empty)


@dataclass(frozen=True)
class Comparison:
    failure_reason: str | None
    max_error: float | None = None
    mismatch: Mismatch | None = None
    """Set if values differ. It is None for a wrong shape, dtype or input modification."""
    is_statistical: bool = False
    """Whether only a statistic over many values shows the failure."""


def align_outputs(actual: Observation, expected: Observation) -> dict[str, torch.Tensor] | str:
    """Return the tensors of `actual` under the names of `expected`, or a structural mismatch message."""
    if len(actual.outputs) != len(expected.outputs):
        return f"the kernel returns {len(actual.outputs)} values, expected {len(expected.outputs)}"
    for name in expected.required_inputs - actual.changed_inputs.keys():
        return f"the reference modifies {name} in place, and the kernel does not"
    outputs = actual.outputs
    if outputs.keys() != expected.outputs.keys():
        if all(any("['" in name for name in tensors) for tensors in (outputs, expected.outputs)):
            return f"the kernel returns no {min(expected.outputs.keys() - outputs.keys())}"
        # Compiled code returns nested values as one flat tuple.
        outputs = dict(zip(expected.outputs, outputs.values(), strict=True))
    outputs = outputs | {
        name: tensor for name, tensor in actual.changed_inputs.items() if name in expected.tensors
    }
    for name, values in outputs.items():
        expected_values = expected.tensors[name]
        if values.shape != expected_values.shape:
            return f"{name} has shape {tuple(values.shape)}, expected {tuple(expected_values.shape)}"
        if values.dtype != expected_values.dtype:
            return f"{name} has dtype {values.dtype}, expected {expected_values.dtype}"
    return outputs


def compare_outputs(
    actual: Observation, criteria: Criteria, *, excluded: Container[str] = (), uses_floor_only: bool = False
) -> Comparison:
    """Compare each tensor of `actual` whose name is not `excluded` with the expected one."""
    if isinstance(outputs := align_outputs(actual, criteria.expected), str):
        return Comparison(outputs)
    errors = []
    for name, values in outputs.items():
        if name in excluded:
            continue
        precision = criteria.get_precision(name, False)
        comparison = _compare_output(name, values, criteria, criteria.get_uncertainty(precision))
        if comparison.mismatch and not (criteria.user_tolerance or uses_floor_only):
            uncertainty = criteria.get_uncertainty(criteria.get_precision(name, True))
            if uncertainty.precision != precision:
                comparison = _compare_output(name, values, criteria, uncertainty)
            while comparison.mismatch and uncertainty.refine(comparison.mismatch):
                comparison = _compare_output(name, values, criteria, uncertainty)
        if comparison.mismatch:
            return replace(
                comparison, failure_reason=comparison.failure_reason or format_mismatch(comparison.mismatch)
            )
        if comparison.max_error is not None:
            errors.append(comparison.max_error)
    return Comparison(None, max(errors, default=None))


def _compare_output(
    name: str, actual: torch.Tensor, criteria: Criteria, uncertainty: Uncertainty
) -> Comparison:
    """Compare the output `name`. An elementwise mismatch gets an empty reason, as formatting is slow."""
    expected, scale, precision = criteria.expected.tensors[name], criteria.scales[name], uncertainty.precision
    if criteria.user_tolerance:
        bounds = Bounds(*criteria.user_tolerance, None, criteria.finite_only)
    else:
        bounds = Bounds.from_floor(
            expected, precision.floor, scale, uncertainty.slacks.get(name), criteria.finite_only
        )
    difference = compute_difference(actual, expected, bounds)
    if difference.mismatch_count:
        return Comparison(
            "", difference.max_error or None, Mismatch(name, actual, expected, bounds, difference)
        )

    is_coarse = precision.max_bias >= MIN_TESTED_BIAS and not is_quantized_dtype(expected.dtype)
    if is_coarse and difference.max_error and not criteria.user_tolerance:
        gain, standard_error = estimate_gain(actual, expected, scale)
        limit = precision.max_bias + GAIN_STANDARD_ERRORS * standard_error
        limit += SLACK_FACTOR * uncertainty.gain_errors.get(name, 0)
        if abs(gain) > limit:
            bounds = Bounds(limit, 0, None, criteria.finite_only)
            mismatch = Mismatch(name, actual, expected, bounds, compute_difference(actual, expected, bounds))
            fault = f"{name} is on average {1 + gain:.4g} times the expected value"
            return Comparison(fault, difference.max_error, mismatch, is_statistical=True)
    return Comparison(None, difference.max_error)
