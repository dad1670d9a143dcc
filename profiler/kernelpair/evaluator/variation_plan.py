"""Decides how each input is varied, from its structure and its `--domain`."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from kernelpair.evaluator.input_noise import sample_finite_values
from kernelpair.evaluator.input_relations import find_related_inputs
from kernelpair.evaluator.input_structure import InputStructure, InputUsage, infer_structure
from kernelpair.evaluator.precision import MIN_LARGE_FACTOR
from kernelpair.evaluator.transforms import transform_input
from kernelpair.model.failure import InputTransform
from kernelpair.model.setup import Domain
from kernelpair.worker.execution.memory_poison import Fill
from kernelpair.worker.loaded_pair import LoadedPair
from kernelpair.worker.tensors import collect_tensors, derive_seed

MEDIUM_MAGNITUDE = 8  # exceeds the thresholds of activations such as ReLU6 and hardswish
LARGE_MAGNITUDE = 100  # enough for an unguarded exp to overflow
VERY_LARGE_MAGNITUDE = 2048  # exceeds the range of float8_e4m3fn, and its square that of float16
EXP_OVERFLOW_MAGNITUDE = 89
MAX_FACTOR = 2**20
SMALL_FACTOR = 1 / 128  # enough to expose a missing epsilon


@dataclass(frozen=True)
class Variation:
    """An `InputCase` whose inputs have not been computed yet, since they may take gigabytes."""

    name: str
    condition: str
    transforms: Mapping[str, InputTransform]
    fill: Fill = Fill.NAN
    factor: float = 1

    def restrict_to(self, names: Iterable[str]) -> "Variation":
        return replace(self, transforms={name: self.transforms[name] for name in names})


class VariationPlan:
    def __init__(
        self,
        loaded_pair: LoadedPair,
        provided: list[Any],
        second_draw: list[Any],
        usages: Mapping[str, InputUsage],
    ) -> None:
        self._loaded_pair, self._provided = loaded_pair, provided
        tensors, other_draw = collect_tensors(provided, "input"), collect_tensors(second_draw, "input")
        self.structures = {
            name: infer_structure(tensor, other_draw.get(name, tensor), usages[name])
            for name, tensor in tensors.items()
        }
        for name in find_related_inputs([tensors, other_draw], self.structures, usages):
            self.structures[name] = replace(self.structures[name], allows_signs=False, allows_scaling=False)
        self._domains = self._resolve_domains()
        # Constants, such as a rotary table, are part of the problem, unless there is no other data to vary.
        random_structures = [
            structure
            for structure in self.structures.values()
            if structure.is_variable and not structure.is_constant
        ]
        has_random_floats = any(structure.is_float for structure in random_structures)
        self._data_structures = {
            name: self._replace_placeholder(structure)
            for name, structure in self.structures.items()
            if not (
                structure.is_constant and (has_random_floats if structure.is_float else random_structures)
            )
        }
        self.signed_names = [
            name
            for name, structure in self._data_structures.items()
            if structure.allows_signs and not self._domains[name]
        ]
        """The inputs whose signs vary. The checker removes those for which the reference is undefined."""
        self._scaled_names = [
            name
            for name, structure in self._data_structures.items()
            if structure.allows_scaling and self._domains[name] in ("", "positive")
        ]

    def create_sign_variations(self) -> Iterator[Variation]:
        """Yield the sign patterns that the provided inputs lack, rereading `signed_names` before each."""
        if any(
            not structure.min_value < 0 < structure.max_value for structure in self._get_signed_structures()
        ):
            yield self.create_variation("Mixed-sign inputs", "With mixed-sign inputs", "mixed", 1, Fill.LOW)
        if self.signed_names:
            yield self.create_variation("Negative inputs", "With negative inputs", "negative", 1, Fill.HIGH)
        if any(structure.min_value < 0 for structure in self._get_signed_structures()):
            yield self.create_variation("Positive inputs", "With positive inputs", "positive", 1, Fill.LOW)
        if len(self.signed_names) > 1:  # makes products and differences negative
            first, name = self.signed_names[0], "Opposite signs"
            variation = self.create_variation(name, "With inputs of opposite signs", "positive", 1, Fill.LOW)
            negated = replace(variation.transforms[first], signs="negative")
            yield replace(variation, transforms={**variation.transforms, first: negated})

    def create_magnitude_variations(self, *, includes_very_large: bool = False) -> Iterator[Variation]:
        if not self._scaled_names:
            return
        structures = [self._data_structures[name] for name in self._scaled_names]
        magnitude = max(max(-structure.min_value, structure.max_value) for structure in structures) or 1

        def get_factor(target: float) -> float:
            return float(min(2 ** math.ceil(math.log2(target / magnitude)), MAX_FACTOR))

        medium, large = get_factor(MEDIUM_MAGNITUDE), max(get_factor(LARGE_MAGNITUDE), MIN_LARGE_FACTOR)
        if large * self._compute_two_sided_magnitude("Large inputs") < EXP_OVERFLOW_MAGNITUDE:
            large *= 2
        factors = {
            "Medium inputs": 4 if 0.5 <= medium <= 2 else medium,
            "Large inputs": large,
            "Small inputs": SMALL_FACTOR,
        }
        if includes_very_large and get_factor(VERY_LARGE_MAGNITUDE) > factors["Large inputs"]:
            factors["Very large inputs"] = get_factor(VERY_LARGE_MAGNITUDE)
        for name, factor in factors.items():
            ratio = f"{factor:g} times larger" if factor > 1 else f"{1 / factor:g} times smaller"
            yield self.create_variation(name, f"With inputs {ratio}", "mixed", factor)

    def create_row_magnitude_variations(self) -> Iterator[Variation]:
        """Yield rows of unequal magnitude.

        Long random rows have nearly equal statistics, so at low precision a kernel that uses the statistics
        of the wrong row would pass.
        """
        seed = derive_seed(self._loaded_pair.seed, "slices")
        transforms = {
            name: replace(self._data_structures[name].base_transform, seed=seed, halves_slices=True)
            for name in self._scaled_names
            if not self._data_structures[name].is_integer_valued
        }
        yield Variation("Uneven inputs", "With rows of unequal magnitude", transforms)

    def create_distribution_variations(self) -> Iterator[Variation]:
        """Yield less uniform values for the inputs that are probabilities or their logarithms."""
        transforms = {
            name: InputTransform(sharpened_dim=structure.distribution_dim)
            for name, structure in self._data_structures.items()
            if structure.distribution_dim is not None and self._domains[name] in ("", "positive")
        }
        yield Variation("Sharper distributions", "With sharper distributions", transforms)

    def create_tie_variations(self) -> Iterator[Variation]:
        """Yield inputs with about 8 distinct values. Random float32 data has almost no ties."""
        transforms = {
            name: replace(structure.base_transform, rounding_step=2.0 ** math.floor(math.log2(span / 8)))
            for name in self._scaled_names
            if (span := (structure := self._data_structures[name]).max_value - structure.min_value)
            and not structure.is_integer_valued
        }
        yield Variation("Tied inputs", "With many equal values", transforms)

    def freeze_inputs(self) -> None:
        """Limit all later cases to values that `get_inputs` generates."""
        self._domains = dict.fromkeys(self._domains, "given")
        self.signed_names, self._scaled_names = [], []

    def create_constant_variations(self) -> Iterator[Variation]:
        """Yield other values for inputs of all zeros or ones, which hide a kernel that ignores them."""
        transforms = {}
        for name, structure in self.structures.items():
            if self._domains[name] not in ("", "positive") or structure.fill_value not in (0, 1):
                continue
            if structure.is_mask:
                transforms[name] = InputTransform(zeroes_suffix=True)
            elif name not in self._data_structures:
                is_signed = (
                    not self._domains[name] and collect_tensors(self._provided, "input")[name].numel() > 1
                )
                transforms[name] = replace(
                    self._replace_placeholder(structure).base_transform,
                    seed=derive_seed(self._loaded_pair.seed, name),
                    signs="mixed" if is_signed else "keep",
                )
        if transforms:
            yield Variation("Constant inputs", "With other values in its constant inputs", transforms)

    def create_range_variations(self) -> Iterator[Variation]:
        """Yield uniform values for the inputs whose `--domain` is a range."""
        default = self._loaded_pair.pair.setup.domains.get("")
        transforms = {
            name: replace(
                self.structures[name].base_transform,
                seed=derive_seed(self._loaded_pair.seed, name),
                uniform_range=domain,
            )
            for name, domain in self._domains.items()
            if isinstance(domain, tuple)
            and collect_tensors(self._provided, "input")[name].numel()
            and (
                domain != default
                or (name in self._data_structures and self._data_structures[name].allows_scaling)
            )
        }
        if transforms:
            ranges = dict.fromkeys(
                "{:g} to {:g}".format(*transform.uniform_range or ()) for transform in transforms.values()
            )
            yield Variation("Across the domain", f"With inputs from {' and '.join(ranges)}", transforms)

    def create_variation(
        self, name: str, condition: str, signs: str, factor: float, fill: Fill = Fill.NAN
    ) -> Variation:
        return Variation(name, condition, self.create_transforms(name, signs, factor), fill, factor)

    def create_transforms(self, purpose: str, signs: str, factor: float) -> dict[str, InputTransform]:
        """Return each input's transform. They share a seed, so aliased and equal inputs remain equal."""
        transforms, seed = {}, derive_seed(self._loaded_pair.seed, purpose)
        for name, structure in self._data_structures.items():
            is_scaled = name in self._scaled_names and (factor > 1 or not structure.is_integer_valued)
            transform = replace(
                structure.base_transform,
                seed=seed if structure.fill_value is None else derive_seed(seed, name),
                signs=signs if name in self.signed_names else "keep",
                factor=factor if is_scaled else 1,
            )
            is_replaced = transform.uniform_range and self._domains[name] in ("", "positive")
            if transform.signs != "keep" or transform.factor != 1 or is_replaced:
                transforms[name] = transform
        return transforms

    def _compute_two_sided_magnitude(self, variation_name: str) -> float:
        """Return the largest magnitude that an input reaches with both signs, before it is scaled.

        In a small tensor, the few largest elements may all be negative, so that `exp` does not overflow.
        """
        tensors, magnitudes = collect_tensors(self._provided, "input"), []
        for name, transform in self.create_transforms(variation_name, "mixed", 1).items():
            if transform.signs == "mixed" and name in self._scaled_names:
                sample = sample_finite_values(tensors[name]).float()
                options = vars(replace(transform, sorted_dims=(), keeps_shared_elements=False))
                low, high = map(float, transform_input(sample, sample, "cpu", **options).aminmax())
                magnitudes.append(min(-low, high))
        return max(magnitudes, default=math.inf)

    def _get_signed_structures(self) -> list[InputStructure]:
        return [self._data_structures[name] for name in self.signed_names]

    @staticmethod
    def _replace_placeholder(structure: InputStructure) -> InputStructure:
        """Return the structure of the random data that replaces an input such as `torch.ones`."""
        if structure.fill_value is None or structure.is_mask:
            return structure
        high = 2 * abs(structure.fill_value or 1) if structure.is_float else 100
        low = high / 16 if structure.is_float else 1
        return replace(
            structure,
            allows_signs=True,
            allows_scaling=structure.is_float,
            is_integer_valued=not structure.is_float,
            min_value=low,
            max_value=high,
            base_transform=InputTransform(uniform_range=(low, high)),
        )

    def _resolve_domains(self) -> dict[str, Domain]:
        pair = self._loaded_pair.pair
        specified = pair.setup.domains
        # A GPU MODE problem's domain is its generator's output, such as positive definite matrices.
        default = specified.pop("", "given" if pair.task or pair.setup.has_float_range else "")
        domains = dict.fromkeys(self.structures, default)
        for argument, domain in specified.items():
            domains |= dict.fromkeys(
                self._loaded_pair.find_argument_tensors(argument, self._provided, "--domain"), domain
            )
        return domains
