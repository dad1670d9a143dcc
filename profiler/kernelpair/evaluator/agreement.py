"""States the scope of a `correct` verdict."""

from kernelpair.analysis.formatting import format_count
from kernelpair.evaluator.context import CheckContext
from kernelpair.model.pair import ProgramKind
from kernelpair.model.result import Update


def describe_agreement(context: CheckContext, mode_switch_reason: str) -> str:
    """Return the reason of a `correct` verdict, and report the conditions that it names to the engine."""
    pair = context.loaded_pair.pair
    reference_name = "the original graph" if pair.reference.kind is ProgramKind.GRAPH else "the reference"
    if context.harness.is_accepted_by_problem:
        reference_name = "the problem's own check_implementation"
    is_training = bool(mode_switch_reason) or (
        context.loaded_pair.is_training and context.harness.reference.is_mode_dependent
    )
    context.channel.send(
        Update(is_training=is_training, compared_distributions=context.harness.has_compared_distributions)
    )
    if is_training:
        reference_name += " in training mode"
    elif context.harness.reference.is_mode_dependent:
        reference_name += " in eval mode"
    parts = [f"Agrees with {reference_name} in {format_count(context.probes.passed_count, 'check')}"]
    if context.loaded_pair.gradients:
        parts.append(" of outputs and gradients")
    if context.interpreter:
        parts.append(" on Triton's interpreter")
    if tolerance := pair.setup.tolerance:
        parts.append(", within your rtol {:g} and atol {:g}".format(*tolerance))
    elif context.harness.uses_tf32:
        parts.append(", to the precision of TF32, which its matmuls use")
    if context.harness.has_compared_distributions:
        parts.append(", in distribution, since it draws different random numbers")
    if mode_switch_reason:
        parts.append(f"; {mode_switch_reason}")
    if pair.unchecked_wrapper:
        parts.append(f"; {pair.unchecked_wrapper}'s argument mapping was not checked")
    return "".join(parts) + "."
