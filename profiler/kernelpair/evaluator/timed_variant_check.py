"""Checks the output of an additional timed variant, such as `torch.compile` or a CUDA graph."""

from collections.abc import Callable
from typing import Any

from kernelpair.evaluator.context import CheckContext
from kernelpair.model.pair import Side
from kernelpair.worker.execution.memory_poison import Fill
from kernelpair.worker.execution.observation import Observation, copy_outputs
from kernelpair.worker.execution.tf32 import Tf32Flags
from kernelpair.worker.storages import copy_tensors, refill_tensors


def find_variant_mismatch(
    checker: CheckContext, label: str, call: Callable[[], Any], inputs: list[Any], flags: Tf32Flags
) -> str | None:
    """Return how the output of `call`, which reads `inputs`, differs from the reference's on new values."""
    harness, name = checker.harness, f"Output of {label}"
    if harness.reference.is_random or harness.reference.has_state:
        checker.probes.skip(
            name, "The reference is random or stateful, so a timed call has no expected output."
        )
        return None
    case, expected = checker.regenerate_case(name, "", 6, Fill.NAN)
    originals = copy_tensors(inputs)
    if refill_tensors(inputs, case.inputs) is None:
        checker.probes.skip(name, "The layout of the inputs differs between draws.")
        return None
    try:
        flags.apply()
        outputs = copy_outputs(call(), Side.KERNEL)
        harness.loaded_pair.synchronize()
    finally:
        refill_tensors(inputs, originals)
    operators = harness.reference.operators
    allows_tf32 = (flags.matmul and operators.has_matmul) or (flags.cudnn and operators.has_convolution)
    criteria = harness.create_criteria(case, Observation(expected.outputs), allows_tf32=allows_tf32)
    return (
        None
        if harness.is_accepted_by_problem
        else harness.evaluate(case, Observation(outputs), criteria).failure_reason
    )
