"""Creates the input cases on which the two implementations are compared."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from kernelpair.evaluator.input_structure import InputUsage
from kernelpair.evaluator.precision import MIN_LARGE_FACTOR
from kernelpair.evaluator.transforms import assign_values, transform_input
from kernelpair.evaluator.variation_plan import Variation, VariationPlan
from kernelpair.evaluator.weights import Weights
from kernelpair.model.failure import Recipe
from kernelpair.worker.execution.memory_poison import Fill, MemoryPoison
from kernelpair.worker.loaded_pair import LoadedPair
from kernelpair.worker.storages import copy_tensors
from kernelpair.worker.tensors import MAX_CPU_ELEMENTS, collect_tensors

REGENERATED_FACTOR = 0.75


@dataclass(frozen=True)
class InputCase:
    name: str
    recipe: Recipe
    inputs: list[Any]
    weight_changes: Weights = field(default_factory=dict)
    can_exceed_domain: bool = False
    """Whether the inputs may lie outside the reference's domain."""
    poison: MemoryPoison = field(default_factory=MemoryPoison)
    call_count: int = 1
    """The number of calls of each implementation. Only the last is compared."""


def create_provided_case(loaded_pair: LoadedPair, inputs: list[Any]) -> InputCase:
    recipe = Recipe(
        "On the provided inputs", is_standalone=True, input_seeds=(loaded_pair.get_input_seed(0),) * 2
    )
    return InputCase("Provided inputs", recipe, inputs)


class InputCaseFactory:
    def __init__(
        self, loaded_pair: LoadedPair, provided: list[Any], usages: Mapping[str, InputUsage]
    ) -> None:
        self._loaded_pair, self._provided, self._usages = loaded_pair, provided, usages
        second_draw = loaded_pair.draw_inputs(1)
        self._second_draw: list[Any] | None = second_draw
        self.plan = VariationPlan(loaded_pair, provided, second_draw, usages)
        self.structures = self.plan.structures

    def get_provided_case(self) -> InputCase:
        return create_provided_case(self._loaded_pair, self._provided)

    def create_second_call_case(self) -> InputCase:
        return InputCase("Second call", Recipe("On a second call"), self._provided, call_count=2)

    def regenerate_inputs(self, name: str, condition: str, draw_index: int, fill: Fill) -> InputCase:
        inputs = self._second_draw if draw_index == 1 else None
        self._second_draw = None
        seeds = (self._loaded_pair.get_input_seed(draw_index),) * 2
        recipe = Recipe(condition, draw_index, fill=fill.value, is_standalone=True, input_seeds=seeds)
        return InputCase(
            name, recipe, inputs or self._loaded_pair.draw_inputs(draw_index), poison=MemoryPoison(fill, fill)
        )

    def perturb_constant_inputs(
        self, name: str, condition: str, draw_index: int, fill: Fill
    ) -> InputCase | None:
        """Return new values for inputs that are the same in every draw, or None if draws differ."""
        if not all(structure.is_constant for structure in self.structures.values()):
            return None
        transforms = self.plan.create_transforms(
            f"{name} {draw_index}", "keep", REGENERATED_FACTOR**draw_index
        )
        return self.build(Variation(name, condition, transforms, fill)) if transforms else None

    def swap_unused_inputs(self) -> InputCase | None:
        """Return the provided inputs, with another draw in each float input that the reference ignores."""
        names = [
            name
            for name, structure in self.structures.items()
            if structure.is_float and not (structure.is_constant or self._usages[name].reaches_output)
        ]
        if not names:
            return None
        inputs, other_draw = (
            copy_tensors(self._provided),
            collect_tensors(self._loaded_pair.draw_inputs(1), "input"),
        )
        for name, target in collect_tensors(inputs, "input").items():
            if name in names and name in other_draw and other_draw[name].shape == target.shape:
                assign_values(target, other_draw[name])
        return replace(self.get_provided_case(), inputs=inputs)

    def create_weight_case(self, name: str, signs: str) -> InputCase:
        """Return the input case for a probe with perturbed weights. `signs` is "keep" or "mixed"."""
        return self.build(self.plan.create_variation(name, "With perturbed weights", signs, 1))

    def create_config_cases(self) -> Iterator[InputCase]:
        """Yield the cases for each autotune configuration. Negative inputs expose padding with 0."""
        yield self.get_provided_case()
        if self.plan.signed_names:
            yield self.build(self.plan.create_variation("", "With negative inputs", "negative", 1, Fill.HIGH))

    def create_unseen_cases(self) -> Iterator[InputCase]:
        """Yield values that the kernel has not seen, so that no cached buffer can hold the output."""
        perturbed = self.perturb_constant_inputs("", "", 3, Fill.ZERO)
        if perturbed or not all(structure.is_constant for structure in self.structures.values()):
            yield perturbed or self.regenerate_inputs("", "", 3, Fill.ZERO)
            yield from (
                self.build(variation)
                for variation in self.plan.create_magnitude_variations()
                if variation.factor >= MIN_LARGE_FACTOR
            )

    def build(self, variation: Variation) -> InputCase:
        loaded_pair, transforms = self._loaded_pair, variation.transforms
        inputs = copy_tensors(self._provided) if transforms else self._provided
        needs_other_draw = any(transform.keeps_shared_elements for transform in transforms.values())
        provided, targets = collect_tensors(self._provided, "input"), collect_tensors(inputs, "input")
        other_draw = collect_tensors(loaded_pair.draw_inputs(1), "input") if needs_other_draw else provided
        for name, transform in transforms.items():
            device = loaded_pair.device if provided[name].numel() > MAX_CPU_ELEMENTS else "cpu"
            assign_values(
                targets[name], transform_input(provided[name], other_draw[name], device, **vars(transform))
            )
        recipe = Recipe(
            variation.condition,
            factor=variation.factor,
            fill=variation.fill.value,
            is_standalone=True,
            input_seeds=(loaded_pair.get_input_seed(0), loaded_pair.get_input_seed(1)),
            input_transforms=dict(transforms),
        )
        return InputCase(
            variation.name, recipe, inputs, {}, True, MemoryPoison(variation.fill, variation.fill)
        )
