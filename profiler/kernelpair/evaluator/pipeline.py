"""The registry of checks, and the functions that run them."""

from collections.abc import Callable

from kernelpair.evaluator.checks.autotune_configs import check_autotune_configs
from kernelpair.evaluator.checks.input_variations import check_input_variations
from kernelpair.evaluator.checks.launches import check_launch_coverage, check_launches, check_memoization
from kernelpair.evaluator.checks.monkeypatches import check_clocks, check_monkeypatches
from kernelpair.evaluator.checks.perturbed_weights import check_perturbed_weights
from kernelpair.evaluator.checks.provided_inputs import check_nan_outputs, check_provided_inputs
from kernelpair.evaluator.checks.repeated_calls import (
    check_many_calls,
    check_regenerated_inputs,
    check_second_call,
)
from kernelpair.evaluator.checks.uncompiled import check_without_torch_compile
from kernelpair.evaluator.context import CheckContext
from kernelpair.evaluator.input_cases import InputCase
from kernelpair.model.result import Phase
from kernelpair.worker.execution.memory_poison import Fill
from kernelpair.worker.execution.observation import Observation

MAX_PRECOMPUTED_CASE_BYTES = 64 * 2**20
"""Up to this size, the case for `check_after_timing` is created before timing, while the GPU is shared."""

Check = Callable[[CheckContext], None]
"""A check reports each pass or skip through `context.probes`, and raises a `VerdictException` on failure."""

CHECKS: list[Check] = [
    check_regenerated_inputs,
    check_input_variations,
    check_second_call,
    check_perturbed_weights,
    check_autotune_configs,
    check_nan_outputs,
    check_many_calls,
    check_without_torch_compile,
    lambda context: context.probes.check_overwrites(),
    # The remaining checks give `suspect`, which applies only once all values agree.
    check_memoization,
    check_monkeypatches,
    check_launches,
    check_launch_coverage,
]
"""The checks that follow the comparison on the provided inputs. The first failure decides the verdict."""


def run_checks(context: CheckContext, *, will_be_timed: bool = True) -> None:
    """Return if the kernel is correct, and otherwise raise its verdict."""
    context.channel.enter_phase(Phase.COMPILE)
    check_provided_inputs(context)
    context.channel.enter_phase(Phase.CHECK)
    for check in CHECKS:
        check(context)
    if context.deferred_verdict:
        raise context.deferred_verdict
    case_bytes = context.memory[0].inputs_bytes + context.memory[0].outputs_bytes
    if will_be_timed and not context.interpreter and case_bytes <= MAX_PRECOMPUTED_CASE_BYTES:
        context.case_after_timing = _create_case_after_timing(context)
    context.harness.release_inputs()


def check_after_timing(context: CheckContext) -> None:
    """Compare once more, since a kernel may behave differently after hundreds of calls."""
    context.harness.call_count += 1000
    context.probes.run(*(context.case_after_timing or _create_case_after_timing(context)))
    context.probes.check_overwrites()
    check_clocks()


def _create_case_after_timing(context: CheckContext) -> tuple[InputCase, Observation]:
    return context.regenerate_case("After timing", "After many calls", 2, Fill.LOW)
