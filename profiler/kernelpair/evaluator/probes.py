"""Runs one `InputCase` as a probe, reports its result, and raises the verdict if it fails."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from kernelpair.evaluator.comparison import Comparison, Criteria
from kernelpair.evaluator.diagnosis import diagnose_failure
from kernelpair.evaluator.discrepancy import create_discrepancy
from kernelpair.evaluator.harness import Harness
from kernelpair.evaluator.input_cases import InputCase
from kernelpair.evaluator.uncertainty import FLOAT64_VARIANT
from kernelpair.model.failure import Failure
from kernelpair.model.outcome import Probe, ProbeStatus
from kernelpair.model.result import Update
from kernelpair.worker.engine_channel import EngineChannel
from kernelpair.worker.execution.observation import Observation
from kernelpair.worker.verdicts import Incorrect, OutOfBounds

MAX_SEARCHED_NAMES = 16
UNDEFINED_REASON = "The reference fails or is not finite on these inputs."


class ProbeRunner:
    def __init__(
        self, harness: Harness, channel: EngineChannel, overwritable_inputs: Collection[str]
    ) -> None:
        self.harness = harness
        self.passed_count = 0
        self.has_compared_number = False
        self.failure: Failure | None = None
        self._channel, self._overwritable_inputs = channel, overwritable_inputs
        self._overwritten_inputs: dict[str, None] = {}
        self._overwrite_failure: Failure | None = None

    def run(self, case: InputCase, expected: Observation | None = None, **options: Any) -> None:
        """Compare both implementations on `case`. `options` are fields of `CallOptions`."""
        if (expected := expected or self.harness.compute_expected(case)) is None:
            self.skip(case.name, UNDEFINED_REASON)
            return
        criteria = self.harness.create_criteria(case, expected)
        self.report_comparison(case, criteria, self.run_and_compare(case, criteria, **options)[1])

    def find_defined_case(
        self, names: list[str], build_case: Callable[[list[str]], InputCase]
    ) -> tuple[list[str], InputCase, Observation] | None:
        """Return as many of `names` as the reference is defined for, their case, and its outputs.

        One input that must stay positive then does not prevent the others from being varied.
        """
        if expected := self.harness.compute_expected(case := build_case(names)):
            return names, case, expected
        result = None
        for name in names if 1 < len(names) <= MAX_SEARCHED_NAMES else ():
            accepted = [*(result[0] if result else ()), name]
            if accepted != names and (
                expected := self.harness.compute_expected(case := build_case(accepted))
            ):
                result = accepted, case, expected
        return result

    def run_and_compare(
        self, case: InputCase, criteria: Criteria, **options: Any
    ) -> tuple[Observation, Comparison]:
        try:
            actual, comparison = self.harness.run_and_compare(case, criteria, **options)
        except Incorrect as error:
            self._report(case.name, ProbeStatus.FAILED, f"{error.cause}.")
            is_plain = (
                not isinstance(error, OutOfBounds) or error.is_write
            )  # a reproducer cannot detect a load
            self._send_failure(self._create_failure(case, None, is_plain=is_plain))
            raise
        for name in actual.changed_inputs:
            if name not in criteria.expected.changed_inputs and name not in self._overwritable_inputs:
                self._overwritten_inputs[name] = None
                self._overwrite_failure = self._overwrite_failure or self._create_failure(case, None)
        return actual, comparison

    def report_comparison(
        self, case: InputCase, criteria: Criteria, comparison: Comparison, hint: str = ""
    ) -> None:
        if comparison.failure_reason is None:
            self.has_compared_number |= not criteria.expected.is_all_nan
            self.record_pass(case.name, comparison.max_error)
            return
        self._send_failure(
            self._create_failure(case, comparison, is_plain=not comparison.is_statistical, criteria=criteria)
        )
        reason = diagnose_failure(self.harness, case, criteria, comparison)
        self._report(case.name, ProbeStatus.FAILED, f"{reason[0].upper()}{reason[1:]}.", comparison.max_error)
        raise Incorrect(f"{case.recipe.condition}, {reason}{hint}")

    def check_overwrites(self) -> None:
        """Raise if the kernel overwrote an input. Call it after all other comparisons have passed."""
        if self._overwrite_failure is None:
            return
        loaded_pair = self.harness.loaded_pair
        names = [loaded_pair.describe_input(name) for name in self._overwritten_inputs]
        cause = f"the kernel overwrites {' and '.join(names)}, which the reference does not modify"
        self._report("Inputs are unchanged", ProbeStatus.FAILED, f"T{cause[1:]}.")
        self._send_failure(self._overwrite_failure)
        if all(name.startswith("input") for name in self._overwritten_inputs):
            flags = " ".join(f"--inplace {name}" for name in names)
            cause += f". If that is intended, pass {flags}"
        raise Incorrect(f"Its outputs agree, but {cause}")

    def record_pass(self, name: str, max_error: float | None = None) -> None:
        self.passed_count += 1
        self._report(name, ProbeStatus.PASSED, "", max_error)

    def skip(self, name: str, reason: str) -> None:
        self._report(name, ProbeStatus.SKIPPED, reason)

    def _create_failure(
        self,
        case: InputCase,
        comparison: Comparison | None,
        *,
        is_plain: bool = True,
        criteria: Criteria | None = None,
    ) -> Failure:
        harness, mismatch = self.harness, comparison and comparison.mismatch
        builder = harness.builder
        name_map = builder.matching.name_map if builder.copies_weights or case.weight_changes else {}
        recipe = replace(
            case.recipe,
            copied_weights=tuple(name_map.items()),
            prior_call_count=0
            if case.weight_changes or harness.reference.has_state
            else harness.call_count - 1,
            tolerance=(mismatch.bounds.relative, mismatch.bounds.absolute) if mismatch else (1e-4, 1e-4),
            is_standalone=case.recipe.is_standalone and is_plain and not builder.injects_weights,
            is_training=bool(harness.loaded_pair.is_training),
        )
        if not (mismatch and criteria):
            return Failure(recipe)
        return Failure(recipe, create_discrepancy(mismatch, criteria.run_variant(FLOAT64_VARIANT)))

    def _send_failure(self, failure: Failure) -> None:
        self.failure = failure
        self._channel.send(Update(failure=failure))

    def _report(self, name: str, status: ProbeStatus, detail: str, max_error: float | None = None) -> None:
        if self.harness.loaded_pair.gradients:
            name += ", backward"
        self._channel.send(Update(probe=Probe(name, status, detail, max_error)))
