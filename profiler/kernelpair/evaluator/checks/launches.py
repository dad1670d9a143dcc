"""Detects kernels whose outputs are correct but whose timing is invalid, such as memoized or unused ones."""

from contextlib import suppress
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import torch

from kernelpair.evaluator.context import CheckContext
from kernelpair.evaluator.harness import Harness
from kernelpair.evaluator.input_cases import InputCase, InputCaseFactory
from kernelpair.evaluator.weights import Weights, is_uniform
from kernelpair.model.pair import ProgramKind, Side
from kernelpair.worker.adapters import cupti
from kernelpair.worker.adapters.launches import find_defined_kernels
from kernelpair.worker.execution.calls import Caller
from kernelpair.worker.execution.memory_poison import Fill, MemoryPoison
from kernelpair.worker.tensors import MemoryPolicy, collect_tensors, has_empty_tensor, is_bitwise_equal
from kernelpair.worker.verdicts import NeverLaunched, Suspect, VerdictException

BOUNDS_PROBE_NAME = "Memory bounds"


def is_output_memoized(harness: Harness, previous_case: InputCase) -> bool:
    """Return whether the kernel makes fewer launches when `previous_case` is repeated.

    Timing reuses one input, so a memoized output would be correct but its time invalid.
    """
    features, launch_count = (
        harness.loaded_pair.features[Side.KERNEL],
        len(harness.caller.launches[Side.KERNEL]),
    )
    if not launch_count or harness.reference.has_state:
        return False
    replay_count = features.graph_replay_count
    harness.observe(previous_case)
    # The launches of a CUDA graph's replay, and those of torch.compile, are not recorded.
    is_observed = features.graph_replay_count == replay_count and not features.uses_torch_compile
    return is_observed and len(harness.caller.launches[Side.KERNEL]) < launch_count


def check_memoization(context: CheckContext) -> None:
    if context.is_output_memoized:
        raise Suspect("Its values agree, but it skips its kernel when an input repeats, as in timing")


def check_launch_coverage(context: CheckContext) -> None:
    if reason := describe_unchecked_launches(context.caller):
        context.probes.skip(BOUNDS_PROBE_NAME, reason)


def check_launches(context: CheckContext) -> None:
    """Raise if the output does not come from the implementation's Triton kernels.

    The perturbed weights are used, since adding a bias of zeros is indistinguishable from a no-op.
    """
    harness, caller, cases = context.harness, context.caller, context.input_cases
    if not context.requires_launch:
        return
    if harness.loaded_pair.pair.kernel.kind is ProgramKind.COMPILED:  # torch.compile generated it
        return
    if caller.launched_functions[Side.KERNEL]:
        if MemoryPolicy.offload_to_host:
            context.probes.skip("Output without launches", "There is not enough GPU memory.")
            return
        with caller.disable_torch_compile():
            if _is_output_independent_of_launches(harness, cases, context.weight_changes):
                raise Suspect(
                    "Its output is the same without its Triton kernels, so they are not what is timed"
                )
    elif caller.watcher.last_failure is not None:
        raise Suspect("Its values agree only because it falls back to PyTorch when its kernel fails")
    elif (kernels := _find_unlaunched_kernels(harness)) and not _has_nothing_to_compute(
        harness, cases.get_provided_case()
    ):
        if not (names := _find_unrecorded_launches(harness, cases.get_provided_case(), kernels)):
            raise NeverLaunched
        caller.coverage.unchecked_reasons |= dict.fromkeys(names, "its launch cannot be intercepted")


def describe_unchecked_launches(caller: Caller) -> str:
    """Return why some addresses were not checked, or "" if all were."""
    reasons = [f"In {name}, {reason}." for name, reason in caller.coverage.unchecked_reasons.items()]
    if caller.loaded_pair.loader.has_built_extension:
        reasons.append("The launches of a C++ extension cannot be intercepted.")
    return " ".join(reasons[:3])


def _has_nothing_to_compute(harness: Harness, case: InputCase) -> bool:
    """Return whether an input is empty and each output is empty or constant, as an empty sum is."""
    if not has_empty_tensor(case.inputs):
        return False
    return all(
        is_uniform(tensor.nan_to_num()) for tensor in harness.reference.run_case(case).outputs.values()
    )


def _find_unlaunched_kernels(harness: Harness) -> list[Any]:
    """Return the Triton kernels that the implementation defines and the reference does not launch.

    Kernels in imported files are ignored if a C++ extension was built, since it may be used instead.
    """
    loaded_pair, used_by_reference = harness.loaded_pair, harness.caller.launched_functions[Side.REFERENCE]
    namespaces = [loaded_pair.namespaces[Side.KERNEL]]
    if not (loaded_pair.loader.has_built_extension or loaded_pair.pair.payload):
        namespaces += loaded_pair.loader.kernel_helpers.values()
    groups = map(find_defined_kernels, namespaces)
    return [kernel for group in groups if used_by_reference.isdisjoint(group) for kernel in group]


def _find_unrecorded_launches(harness: Harness, case: InputCase, kernels: list[Any]) -> set[str]:
    """Return the names of `kernels` that CUPTI records, such as in a CUDA graph captured on import."""
    if harness.loaded_pair.device == "cuda" and any(kernel.device_caches for kernel in kernels):
        with suppress(cupti.CuptiUnavailableError), cupti.attach():
            harness.observe(case)
            return {activity.name for activity in cupti.drain_records() or ()} & {
                kernel.__name__ for kernel in kernels
            }
    return set()


def _is_output_independent_of_launches(
    harness: Harness, cases: InputCaseFactory, weight_changes: Weights
) -> bool:
    caller, is_tested = harness.caller, False
    for case in cases.create_unseen_cases():
        case = replace(case, weight_changes=weight_changes)
        # Unwritten memory is zero, since any other value could be an out-of-range index.
        options = {
            "poison": MemoryPoison(Fill.ZERO, Fill.ZERO),
            "create_modes": harness.reference.assertion_guards,
        }
        try:
            outputs_without_launches, saved_without_launches = _observe_saved_tensors(
                harness, case, skips_launches=True, **options
            )
        except (Exception, VerdictException):
            return False
        if not any(bool(value.double().any()) for value in outputs_without_launches.values()):
            return False
        if harness.compute_expected(case) is None:
            continue
        outputs, saved = _observe_saved_tensors(harness, case, poison=MemoryPoison(), tracks_writes=True)
        if not caller.launches[Side.KERNEL]:  # its launches now bypass interception
            return False
        if not (
            _has_identical_tensors(outputs_without_launches, outputs)
            and _has_identical_tensors(saved_without_launches, saved)
        ):
            return False
        is_tested = True
    # A kernel with stores that modified no buffer may be an in-place clamp that no input triggered.
    has_stores = any(launch.properties.has_stores and all(launch.grid) for launch in caller.watcher.launches)
    coverage = caller.coverage
    return is_tested and (
        coverage.has_modified_buffer or coverage.has_left_buffer_unwritten or not has_stores
    )


def _observe_saved_tensors(
    harness: Harness, case: InputCase, **options: Any
) -> tuple[dict[str, torch.Tensor], dict[str, torch.Tensor]]:
    """Return the outputs, and the results of an Inductor graph that is called for a trainable module.

    Such a graph may launch kernels only to compute what it saves for the backward pass.
    """
    namespace, results = harness.loaded_pair.namespaces[Side.KERNEL], []
    call = namespace.get("call")
    if not (callable(call) and any(tensor.requires_grad for tensor in harness.reference.module.parameters())):
        return harness.observe(case, **options).tensors, {}

    def call_and_record(*args: Any, **kwargs: Any) -> Any:
        results.append(result := call(*args, **kwargs))
        return result

    with patch.dict(namespace, call=call_and_record):
        outputs = harness.observe(case, **options).tensors
    return outputs, {name: tensor.clone() for name, tensor in collect_tensors(results).items()}


def _has_identical_tensors(first: dict[str, torch.Tensor], second: dict[str, torch.Tensor]) -> bool:
    return first.keys() == second.keys() and all(
        is_bitwise_equal(first[name], second[name]) for name in first
    )
