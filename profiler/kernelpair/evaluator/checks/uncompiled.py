"""Checks a kernel that uses `torch.compile` with compilation disabled."""

from dataclasses import replace

from kernelpair.evaluator.context import CheckContext
from kernelpair.model.pair import Side
from kernelpair.worker.execution.memory_poison import Fill


def check_without_torch_compile(context: CheckContext) -> None:
    """Run eagerly the checks that would make `torch.compile` recompile: poison and stream delays."""
    loaded_pair = context.loaded_pair
    if not loaded_pair.features[Side.KERNEL].uses_torch_compile or loaded_pair.is_kernel_torch_compile:
        return
    with context.caller.disable_torch_compile():
        for draw_index, fill in enumerate((Fill.HIGH, Fill.LOW), 4):
            case, expected = context.regenerate_case(
                "Without torch.compile", "Without torch.compile", draw_index, fill
            )
            context.probes.run(
                replace(case, recipe=replace(case.recipe, is_standalone=False)),
                expected,
                checks_addresses=True,
            )
