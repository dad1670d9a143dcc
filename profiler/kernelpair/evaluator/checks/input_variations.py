"""Compares the implementations on inputs of other signs, magnitudes and distributions."""

from dataclasses import replace

from kernelpair.evaluator.context import CheckContext
from kernelpair.evaluator.precision import has_narrow_scores, is_narrow_float
from kernelpair.evaluator.probes import UNDEFINED_REASON
from kernelpair.evaluator.variation_plan import Variation


def check_input_variations(context: CheckContext) -> None:
    plan, reference = context.input_cases.plan, context.harness.reference
    if _uses_derived_input(context):
        plan.freeze_inputs()
        reason = (
            "The kernel reads an input that the reference ignores, so it must be derived from the others."
        )
        context.probes.skip("Other signs and magnitudes", reason)
    for variation in plan.create_sign_variations():
        varied_names = _probe_variation(context, variation)
        if any(transform.signs == "mixed" for transform in variation.transforms.values()):
            plan.signed_names = [name for name in plan.signed_names if name in varied_names]
    has_narrow_floats = any(map(is_narrow_float, reference.dataflow.dtypes))
    for variation in (
        *plan.create_magnitude_variations(includes_very_large=context.harness.excess_downcast is not None),
        *(plan.create_row_magnitude_variations() if has_narrow_floats else ()),
        *(plan.create_tie_variations() if reference.is_selection_only else ()),
        *plan.create_distribution_variations(),
        *plan.create_constant_variations(),
        *plan.create_range_variations(),
    ):
        _probe_variation(context, variation)


def _uses_derived_input(context: CheckContext) -> bool:
    """Return whether the kernel needs an input that the reference recomputes, such as a saved mean."""
    harness = context.harness
    if harness.reference.is_random or (case := context.input_cases.swap_unused_inputs()) is None:
        return False
    provided = context.input_cases.get_provided_case()
    criteria = harness.create_criteria(provided, harness.reference.run_case(provided))
    actual, reference_output = (
        harness.observe(case),
        harness.compute_expected(replace(case, can_exceed_domain=True)),
    )
    is_ignored = (
        reference_output is not None
        and not harness.evaluate(provided, reference_output, criteria).failure_reason
    )
    return is_ignored and bool(harness.evaluate(provided, actual, criteria).failure_reason)


def _probe_variation(context: CheckContext, variation: Variation) -> list[str]:
    """Run `variation` as a probe, and return the names of the inputs that could be varied."""
    if not variation.transforms:
        return []
    gradients = context.harness.reference.gradient_provenance.values()
    if variation.factor > 1 and any(
        has_narrow_scores(provenance, uses_tf32=context.harness.uses_tf32) for provenance in gradients
    ):
        # A fused backward recomputes the scores, and their rounding error then enters an exponential.
        context.probes.skip(
            variation.name,
            "Below float32, attention's gradient has unbounded rounding error on these inputs.",
        )
        return []
    defined_case = context.probes.find_defined_case(
        list(variation.transforms), lambda names: context.input_cases.build(variation.restrict_to(names))
    )
    if defined_case is None:
        context.probes.skip(variation.name, UNDEFINED_REASON)
        return []
    context.probes.run(*defined_case[1:])
    return defined_case[0]
