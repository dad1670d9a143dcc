"""Compares the implementations on the provided inputs, which is their first call."""

import torch

from kernelpair.evaluator.context import CheckContext
from kernelpair.evaluator.input_cases import create_provided_case
from kernelpair.evaluator.tolerance import compute_scale
from kernelpair.model.outcome import Blame
from kernelpair.model.pair import Side
from kernelpair.model.result import Update
from kernelpair.worker.measure.memory import measure_tensor_sizes
from kernelpair.worker.tensors import has_empty_tensor
from kernelpair.worker.verdicts import Unverified


def check_provided_inputs(context: CheckContext) -> None:
    harness, loaded_pair, probes = context.harness, context.loaded_pair, context.probes
    expected = harness.reference.run_first_call(context.inputs)
    while not expected.is_finite and loaded_pair.advance_input_distribution():
        context.inputs = loaded_pair.draw_inputs(0)
        expected = harness.reference.run_first_call(context.inputs)
    if not expected.tensors:
        raise Unverified(Blame.REFERENCE, "The reference returns nothing and modifies no input")
    context.caller.allocates_fp4 = torch.float4_e2m1fn_x2 in harness.reference.dataflow.dtypes
    harness.min_scales = {name: compute_scale(value) for name, value in expected.tensors.items()}
    context.memory = (
        measure_tensor_sizes(Side.REFERENCE, context.inputs, harness.reference.module, expected.outputs),
    )
    case = create_provided_case(loaded_pair, context.inputs)
    criteria = harness.create_criteria(case, expected)
    try:
        actual, comparison = probes.run_and_compare(case, criteria)
    finally:
        context.caller.report_launches()
    context.memory += (measure_tensor_sizes(Side.KERNEL, context.inputs, harness.kernel, actual.outputs),)
    context.channel.send(Update(memory=context.memory))
    builder, has_weights_file = harness.builder, bool(loaded_pair.pair.setup.weights)
    if comparison.mismatch and builder.may_undo_folding:
        kernel_with_copied_weights, builder.copies_weights = harness.kernel, False
        harness.kernel = builder.build({})
        if (seeded_comparison := probes.run_and_compare(case, criteria)[1]).failure_reason:
            harness.kernel, builder.copies_weights = kernel_with_copied_weights, True
        else:
            comparison = seeded_comparison
    matching = builder.matching
    has_unmatched_weights = (
        matching.differing_names or harness.reference.weights.keys() - matching.name_map.keys()
    )
    may_differ = has_weights_file or (has_unmatched_weights and not matching.has_same_rng_state)
    if comparison.mismatch and may_differ and (name := builder.find_possible_copy()):
        raise Unverified(
            Blame.KERNEL,
            f"The outputs differ, but the weights may differ too: the kernel's {name} matches no "
            "reference weight by name or by value; use the reference's name and shape",
        )
    if (
        comparison.mismatch
        and (mapping := loaded_pair.argument_mapping)
        and not (mapping.matches_reference or mapping.is_exhaustive)
    ):
        raise Unverified(Blame.KERNEL, "The outputs differ for every tested order of the graph's arguments")
    probes.report_comparison(case, criteria, comparison)
    if has_empty_tensor(context.inputs):
        probes.skip("Nonempty inputs", "A provided input has no elements.")


def check_nan_outputs(context: CheckContext) -> None:
    if not context.probes.has_compared_number:
        raise Unverified(Blame.REFERENCE, "The reference returns only NaN, so nothing can be verified")
