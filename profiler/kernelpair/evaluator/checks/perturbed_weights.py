"""Compares the implementations with perturbed weights, since weights of all ones or zeros hide errors."""

from dataclasses import replace

from kernelpair.evaluator import weights
from kernelpair.evaluator.comparison import compare_outputs
from kernelpair.evaluator.context import CheckContext
from kernelpair.evaluator.input_cases import InputCase, InputCaseFactory
from kernelpair.evaluator.probes import UNDEFINED_REASON, ProbeRunner
from kernelpair.evaluator.transforms import flip_weight_signs
from kernelpair.evaluator.weights import Weights
from kernelpair.model.outcome import Blame
from kernelpair.worker.adapters.operators import INDEX_CHECKING_OPERATORS
from kernelpair.worker.execution.observation import Observation
from kernelpair.worker.tensors import collect_weights, derive_seed, is_bitwise_equal
from kernelpair.worker.verdicts import Unverified

PROBE_NAME = "Perturbed weights"
_RUNNING_STATISTICS = ("running_mean", "running_var")


def check_perturbed_weights(context: CheckContext) -> None:
    (check := _WeightCheck(context.probes, context.input_cases)).run()
    context.weight_changes, context.deferred_verdict = check.weight_changes, check.unverified


class _WeightCheck:
    def __init__(self, probes: ProbeRunner, cases: InputCaseFactory) -> None:
        self.weight_changes: Weights = {}
        """The perturbed weights that could be applied to both implementations."""
        self.unverified: Unverified | None = None
        """The verdict to raise if no later check fails."""
        self._probes, self._cases, self._harness = probes, cases, probes.harness
        self._builder, self._reference = self._harness.builder, self._harness.reference
        self._seed = derive_seed(self._harness.loaded_pair.seed, "weights")
        self._trainable_names = {
            name for name, weight in collect_weights(self._reference.module).items() if weight.requires_grad
        }
        self._missing_names: list[str] = []

    def run(self) -> None:
        name_map = self._builder.matching.name_map
        # A kernel may hard-code a constant buffer, but not what training changes.
        candidates = {
            name: value
            for name, value in self._reference.weights.items()
            if name in name_map or name in self._trainable_names or name.endswith(_RUNNING_STATISTICS)
        }
        # An integer may be an index or a counter.
        has_indices = any(map(INDEX_CHECKING_OPERATORS.search, self._reference.dataflow.operator_names))
        self._perturbed = weights.perturb_weights(
            candidates,
            self._trainable_names,
            self._seed,
            includes_integers=not (has_indices or self._reference.has_state),
        )
        if not (weight_changes := self._exclude_unassignable(self._perturbed)):
            return
        base_case = self._cases.create_weight_case(PROBE_NAME, "keep")
        defined_case = self._probes.find_defined_case(
            list(weight_changes),
            lambda names: self._create_case(base_case, {name: weight_changes[name] for name in names}),
        )
        if defined_case is None:
            self._probes.skip(PROBE_NAME, UNDEFINED_REASON)
        elif self._run_case(*defined_case[1:]):
            self.weight_changes = defined_case[1].weight_changes
            del defined_case, base_case
            self._run_mixed_sign_case()
            self._run_enlarged_case()

    def _run_mixed_sign_case(self) -> None:
        """Run a second case with mixed signs. One case can hide an error by chance, as in a scalar loss."""
        base_case = self._cases.create_weight_case(f"{PROBE_NAME}, mixed signs", "mixed")
        flipped = {
            name: flip_weight_signs(weight, self._seed)
            for name, weight in self.weight_changes.items()
            if name in self._trainable_names
        }

        def create_flipped_case(names: list[str]) -> InputCase:
            case = self._create_case(
                base_case, {**self.weight_changes, **{name: flipped[name] for name in names}}
            )
            condition = "With perturbed weights of mixed signs" if names else case.recipe.condition
            return replace(
                case, recipe=replace(case.recipe, condition=condition, sign_flipped_weights=tuple(names))
            )

        defined_case = self._probes.find_defined_case(list(flipped), create_flipped_case)
        if defined_case := defined_case or self._probes.find_defined_case([], create_flipped_case):
            self._run_case(*defined_case[1:])
        else:
            self._probes.skip(base_case.name, UNDEFINED_REASON)

    def _run_enlarged_case(self) -> None:
        initial = {
            name: self._reference.weights[name]
            for name in self.weight_changes
            if name in self._trainable_names
        }
        if not (enlarged := weights.enlarge_scalar_weights(initial)):
            return
        base_case = self._cases.create_weight_case("Larger weights", "mixed")
        case = self._create_case(base_case, enlarged)
        case = replace(
            case, recipe=replace(case.recipe, condition="With larger weights", is_standalone=False)
        )
        if expected := self._harness.compute_expected(case):
            self._run_case(case, expected)
        else:
            self._probes.skip(case.name, UNDEFINED_REASON)

    def _create_case(self, base_case: InputCase, weight_changes: Weights) -> InputCase:
        # A reproducer derives each weight's values from its index, so unchanged weights keep an entry.
        names = tuple(name if name in weight_changes else "" for name in self._perturbed)
        recipe = replace(base_case.recipe, changed_weights=names, weight_seed=self._seed)
        return replace(base_case, weight_changes=weight_changes, recipe=recipe)

    def _exclude_unassignable(self, weight_changes: Weights) -> Weights:
        """Return `weight_changes` without the weights that the kernel may hold in an unassignable form."""
        builder = self._builder
        if weight_changes.keys() <= builder.assignable_names:
            return weight_changes
        builder.injects_weights = True
        builder.build(weight_changes)
        injected = builder.injector.injected_names if builder.injector else set()
        unassignable_names = [
            name for name in weight_changes if name not in builder.assignable_names | injected
        ]
        if not (
            builder.matching.unmatched_names
            or any(name in builder.matching.name_map for name in unassignable_names)
        ):
            self._missing_names = unassignable_names
            return weight_changes
        self._skip_weights(unassignable_names, weight_changes)
        return {name: value for name, value in weight_changes.items() if name not in unassignable_names}

    def _run_case(self, case: InputCase, expected: Observation) -> bool:
        """Compare the implementations on `case`, and return whether the result was conclusive."""
        builder, criteria = self._builder, self._harness.create_criteria(case, expected)
        actual, comparison = self._probes.run_and_compare(case, criteria)
        depends_on_injection = builder.injects_weights
        if (
            comparison.failure_reason and not builder.injects_weights
        ):  # its constructor may have copied a weight
            builder.injects_weights = True
            injected, comparison = self._probes.run_and_compare(case, criteria)
            depends_on_injection = not all(
                map(is_bitwise_equal, actual.outputs.values(), injected.outputs.values())
            )
            builder.injects_weights = depends_on_injection
        if comparison.failure_reason and builder.may_undo_folding:
            injects_weights, builder.injects_weights, builder.copies_weights = (
                builder.injects_weights,
                True,
                False,
            )
            if (folded_comparison := self._probes.run_and_compare(case, criteria)[1]).failure_reason:
                builder.injects_weights, builder.copies_weights = injects_weights, True
            else:
                comparison = folded_comparison
        guessed_names = set(builder.matching.guessed_names)
        if depends_on_injection and builder.injector:
            guessed_names |= builder.injector.guessed_names
        may_hold_stale_copy = (
            bool(builder.matching.unmatched_names) and not self._harness.loaded_pair.constructs_kernel
        )
        if comparison.failure_reason and (guessed_names or may_hold_stale_copy):
            self._retry_with_uniform_weights(case)
            return False
        hint = f"; the kernel has no counterpart of {self._missing_names[0]}" if self._missing_names else ""
        self._probes.report_comparison(case, criteria, comparison, hint)
        return True

    def _retry_with_uniform_weights(self, case: InputCase) -> None:
        """Rerun `case` with only the initially constant weights perturbed, and skip the others.

        The provided inputs have already tested the randomly initialized weights, so only the constant ones
        affect the verdict.
        """
        uniform = self._select_uniform(case.weight_changes)
        retry = self._create_case(case, uniform)
        expected = self._harness.compute_expected(retry) if uniform else None
        has_passed = (
            expected
            and not self._probes.run_and_compare(retry, self._harness.create_criteria(retry, expected))[
                1
            ].failure_reason
        )
        self._skip_weights(
            [name for name in case.weight_changes if not (has_passed and name in uniform)],
            case.weight_changes,
        )

    def _skip_weights(self, names: list[str], weight_changes: Weights) -> None:
        if not names:
            return
        reason = f"The kernel stores {names[0]} in a form that may not be assignable."
        self._probes.skip(
            f"Perturbed values of {', '.join(names[:3])}{' and more' if names[3:] else ''}", reason
        )
        if not (uniform := self._select_uniform({name: weight_changes[name] for name in names})):
            return
        provided = self._cases.get_provided_case()
        changed = self._harness.compute_expected(
            replace(provided, weight_changes=uniform, can_exceed_domain=True)
        )
        if (
            changed
            and compare_outputs(
                changed, self._harness.create_criteria(provided, self._reference.run_case(provided))
            ).failure_reason
        ):
            cause = (
                f"It agrees at the initial weights, where {next(iter(uniform))} is constant, and that weight "
                "cannot be changed in the kernel: use the reference's name and shape"
            )
            self.unverified = Unverified(Blame.KERNEL, cause)

    def _select_uniform(self, weight_changes: Weights) -> Weights:
        return {
            name: value
            for name, value in weight_changes.items()
            if weights.is_uniform(self._reference.weights[name])
        }
