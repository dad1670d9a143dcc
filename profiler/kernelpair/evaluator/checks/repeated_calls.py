"""Compares the implementations on later calls, which exposes cached outputs and missing state."""

import torch

from kernelpair.evaluator.checks.launches import is_output_memoized
from kernelpair.evaluator.context import CheckContext
from kernelpair.model.pair import Side
from kernelpair.worker.execution.memory_poison import Fill

REPEATED_CALL_COUNT = 20
FAST_REPEATED_CALL_COUNT = 130
MAX_FAST_CALL_S = 0.01


def check_regenerated_inputs(context: CheckContext) -> None:
    case, expected = context.regenerate_case(
        "Regenerated inputs", "On new values in the same tensors", 1, Fill.HIGH
    )
    context.probes.run(case, expected)
    context.is_output_memoized = is_output_memoized(context.harness, case)


def check_second_call(context: CheckContext) -> None:
    if context.harness.reference.has_state:
        context.probes.run(context.input_cases.create_second_call_case())


def check_many_calls(context: CheckContext) -> None:
    """Compare after repeated calls on the interpreter, in place of the calls that GPU timing makes."""
    harness, interpreter = context.harness, context.interpreter
    if interpreter is None or harness.reference.has_state:
        return
    call_s = interpreter.elapsed_s / context.probes.passed_count
    if call_s * REPEATED_CALL_COUNT > interpreter.budget_s / 2:
        context.probes.skip("Many calls", "Too slow on the interpreter.")
        return
    call_inputs = context.loaded_pair.copy_to_device(context.inputs)
    with context.channel.attribute_to(Side.KERNEL), torch.no_grad():
        while harness.call_count < (
            FAST_REPEATED_CALL_COUNT if call_s < MAX_FAST_CALL_S else REPEATED_CALL_COUNT
        ):
            harness.kernel(*call_inputs)
            harness.call_count += 1
    context.probes.run(*context.regenerate_case("Many calls", "After many calls", 2, Fill.LOW))
