"""Decides whether a kernel that fails in eval mode was written for training mode, as KernelBench's are."""

from contextlib import suppress

from kernelpair.evaluator.checks.provided_inputs import check_provided_inputs
from kernelpair.evaluator.comparison import compare_outputs
from kernelpair.evaluator.context import CheckContext
from kernelpair.evaluator.input_cases import create_provided_case
from kernelpair.model.pair import Side
from kernelpair.worker.adapters.interpreter import Interpreter
from kernelpair.worker.engine_channel import EngineChannel
from kernelpair.worker.execution.calls import CallOptions
from kernelpair.worker.tensors import is_bitwise_equal
from kernelpair.worker.verdicts import VerdictException


def switch_to_training(
    eval_checker: CheckContext, channel: EngineChannel, interpreter: Interpreter | None
) -> bool:
    """Put the pair in training mode if it agrees there on the provided inputs, and return whether so.

    `eval_checker` is the checker whose first comparison, in eval mode, failed.
    """
    harness, loaded_pair = eval_checker.harness, eval_checker.harness.loaded_pair
    if not loaded_pair.may_switch_mode or eval_checker.probes.passed_count or not eval_checker.memory:
        return False
    with channel.suppress_messages(), suppress(Exception, VerdictException):
        case = create_provided_case(loaded_pair, eval_checker.inputs)
        criteria = harness.create_criteria(case, harness.reference.run_case(case))
        loaded_pair.is_training = True
        if compare_outputs(
            harness.reference.call(
                harness.reference.get_instance({}, is_new=True), case.inputs, CallOptions()
            ),
            criteria,
        ).failure_reason:
            eval_checker.caller.tf32[Side.KERNEL].apply()
            check_provided_inputs(checker := CheckContext(loaded_pair, channel, interpreter))
            # A statistical test is too weak to overrule the exact comparison of a deterministic kernel.
            if not checker.harness.has_compared_distributions or _is_random_in_eval_mode(eval_checker):
                eval_checker.caller.tf32[Side.KERNEL].apply()
                return True
    loaded_pair.is_training = False
    return False


def switch_if_training_launches(eval_checker: CheckContext) -> bool:
    """Put the pair in training mode if it launches a Triton kernel there, and return whether it does.

    `eval_checker` is the checker that recorded no launch in eval mode.
    """
    harness, loaded_pair = eval_checker.harness, eval_checker.harness.loaded_pair
    if not loaded_pair.may_switch_mode:
        return False
    loaded_pair.is_training, launches = True, eval_checker.caller.launched_functions[Side.KERNEL]
    with suppress(Exception, VerdictException):
        kernel, inputs = harness.builder.build({}), eval_checker.inputs
        eval_checker.caller.call(Side.KERNEL, kernel, inputs, loaded_pair.copy_to_device(inputs))
    loaded_pair.is_training = bool(launches)
    eval_checker.caller.tf32[Side.KERNEL].apply()
    return loaded_pair.is_training


def _is_random_in_eval_mode(checker: CheckContext) -> bool:
    case = create_provided_case(checker.harness.loaded_pair, checker.inputs)
    first, second = (checker.harness.observe(case, seed=seed).outputs for seed in (1, 2))
    return not all(map(is_bitwise_equal, first.values(), second.values()))
