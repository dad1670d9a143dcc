"""Determines whether mismatched values came from uninitialized or out-of-bounds memory."""

from contextlib import suppress
from dataclasses import replace

import torch

from kernelpair.evaluator.comparison import Comparison, Criteria
from kernelpair.evaluator.harness import Harness
from kernelpair.evaluator.input_cases import InputCase
from kernelpair.evaluator.mismatch_messages import format_mismatched_elements
from kernelpair.evaluator.tolerance import Mismatch, iter_compared_chunks
from kernelpair.model.pair import Side
from kernelpair.worker.execution.memory_poison import Fill, MemoryPoison
from kernelpair.worker.tensors import format_dtype
from kernelpair.worker.verdicts import VerdictException


def diagnose_failure(harness: Harness, case: InputCase, criteria: Criteria, comparison: Comparison) -> str:
    assert comparison.failure_reason is not None
    if comparison.is_statistical or not (mismatch := comparison.mismatch):
        return comparison.failure_reason

    def rerun_with_poison(poison: MemoryPoison) -> Comparison:
        return harness.evaluate(case, harness.observe(case, poison=poison), criteria)

    launches = harness.caller.launches[Side.KERNEL]
    if mismatch.expected.dtype == torch.uint8 and any(
        launch.properties.casts_floats_to_int8 for launch in launches
    ):
        return (
            f"{comparison.failure_reason}: it casts floats to int8, "
            "and the compiler may assume that none is above 127"
        )
    difference = mismatch.difference
    resembles_poison = not abs(difference.worst_actual) < 100 * max(abs(difference.worst_expected), 1)
    if harness.excess_downcast and not resembles_poison:
        dtype_name = format_dtype(harness.excess_downcast)
        return f"{comparison.failure_reason}; it rounds an intermediate value to {dtype_name}"
    if not resembles_poison and case.poison == MemoryPoison():
        return comparison.failure_reason
    with suppress(VerdictException, Exception):  # an error here must not change the verdict
        # The original poison must fail again, or an intermittent failure would be attributed to it.
        if (
            not rerun_with_poison(MemoryPoison(Fill.ZERO, Fill.ZERO)).failure_reason
            and rerun_with_poison(case.poison).failure_reason
        ):
            if rerun_with_poison(replace(case.poison, allocation_fill=Fill.ZERO)).failure_reason:
                return f"it reads outside a buffer, so check its load masks: {comparison.failure_reason}"
            return f"it relies on memory that it allocated and never set: {comparison.failure_reason}"
        other_fill = Fill.HIGH if case.poison.allocation_fill is Fill.NAN else Fill.NAN
        if _is_poison_value(mismatch, case.poison.allocation_fill):
            second_mismatch = rerun_with_poison(replace(case.poison, allocation_fill=other_fill)).mismatch
            if second_mismatch and _is_poison_value(second_mismatch, other_fill):
                return (
                    f"{format_mismatched_elements(mismatch)} "
                    f"{'was' if difference.mismatch_count == 1 else 'were'} never written"
                )
    return comparison.failure_reason


def _is_poison_value(mismatch: Mismatch, fill: Fill) -> bool:
    """Return whether every mismatched element equals the poison value of `fill`."""
    value = mismatch.actual.new_full((), fill.get_value(mismatch.actual.dtype)).real.item()
    chunks = iter_compared_chunks(mismatch.actual, mismatch.expected, mismatch.bounds)
    return all(
        bool((actual_chunk.isnan() if value != value else actual_chunk == value)[is_mismatch].all())
        for _, actual_chunk, _, _, is_mismatch in chunks
    )
