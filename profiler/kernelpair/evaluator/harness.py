"""Holds both implementations with the same weights, and compares them on one `InputCase`."""

from dataclasses import replace
from functools import partial
from typing import Any

import torch

from kernelpair.evaluator.comparison import Comparison, Criteria, align_outputs, compare_outputs
from kernelpair.evaluator.distribution import compare_distributions
from kernelpair.evaluator.input_cases import InputCase
from kernelpair.evaluator.kernel_weights import KernelBuilder
from kernelpair.evaluator.output_scales import compute_output_scales
from kernelpair.evaluator.precision import (
    Precision,
    adapt_to_scaled_inputs,
    derive_precision,
    find_excess_downcast,
    tighten_precision,
)
from kernelpair.evaluator.problem_check import run_problem_check
from kernelpair.evaluator.reference_runner import CreateModes, ReferenceRunner
from kernelpair.evaluator.ties import create_tie_break_mode
from kernelpair.model.outcome import Blame
from kernelpair.model.pair import Side
from kernelpair.model.result import Update
from kernelpair.worker.adapters.dataflow import (
    Dataflow,
    Operation,
    Origin,
    Provenance,
    Rounding,
    get_input_names,
)
from kernelpair.worker.adapters.operators import is_quantized_dtype
from kernelpair.worker.engine_channel import EngineChannel
from kernelpair.worker.execution.calls import Caller, CallOptions
from kernelpair.worker.execution.observation import Observation
from kernelpair.worker.loaded_pair import LoadedPair
from kernelpair.worker.storages import refill_tensors
from kernelpair.worker.tensors import MemoryPolicy, derive_seed
from kernelpair.worker.verdicts import Unverified

_ANY_ROUNDING: Provenance = frozenset(
    {*map(Rounding, (torch.float32, torch.float16, torch.bfloat16)), Operation.HALF_MMA, Operation.FP8_MMA}
)


class Harness:
    def __init__(self, loaded_pair: LoadedPair, caller: Caller, channel: EngineChannel) -> None:
        self.loaded_pair, self.caller = loaded_pair, caller
        self.reference = ReferenceRunner(loaded_pair, caller)
        built = loaded_pair.build(Side.KERNEL)
        caller.record_tf32_settings()
        self.builder = KernelBuilder(loaded_pair, self.reference, built)
        self.kernel = self.builder.build({}) if self.builder.injects_weights else built.module
        self.builder.assign_weights(self.kernel, {})
        self.call_count = 0
        """The number of calls of `kernel` so far."""
        self.uses_tf32 = False
        self.excess_downcast: torch.dtype | None = None
        """A dtype that the kernel rounds a value to, and that is coarser than any in the reference."""
        self.is_accepted_by_problem = False
        self.has_compared_distributions = False
        self.min_scales: dict[str, float] = {}
        self._channel = channel
        self._input_buffers: list[Any] = []
        self._kernel_provenance: dict[str, Provenance] | None = None

    def compute_expected(self, case: InputCase) -> Observation | None:
        """Run the reference on `case`. Return None if the inputs are outside its domain."""
        return (
            self.reference.run_case_if_defined(case)
            if case.can_exceed_domain
            else self.reference.run_case(case)
        )

    def observe(self, case: InputCase, **options: Any) -> Observation:
        """Call the kernel implementation on `case`. `options` are fields of `CallOptions`."""
        call_options = CallOptions(**{"poison": case.poison, **options})
        reuses_instance = not (case.weight_changes or self.reference.has_state or call_options.skips_launches)
        kernel = self.kernel if reuses_instance else self.builder.build(case.weight_changes)
        with self.builder.update_live_reference(case.weight_changes):
            for _ in range(case.call_count):
                self.call_count += reuses_instance
                observation = self.caller.call(
                    Side.KERNEL, kernel, case.inputs, self._prepare_inputs(case.inputs), call_options
                )
        self._detect_tf32()
        self._detect_excess_downcast()
        return observation

    def run_and_compare(
        self, case: InputCase, criteria: Criteria, **options: Any
    ) -> tuple[Observation, Comparison]:
        actual = self.observe(case, **options)
        # The problem check runs first, since a later call may reuse the buffers in `actual.returned`.
        rejection = run_problem_check(self.loaded_pair, actual.returned, case.inputs, self._channel)
        comparison = self.evaluate(case, actual, criteria)
        if comparison.mismatch and self.reference.is_random:
            comparison = self._compare_distributions(case, actual, criteria)
        if rejection == "":  # GPU MODE passes copies of the inputs, and often a buffer for the output
            changed = {
                name: value
                for name, value in actual.changed_inputs.items()
                if name in criteria.expected.tensors
            }
            actual = replace(actual, changed_inputs=changed)
        return actual, self._apply_problem_check(rejection, comparison)

    def evaluate(self, case: InputCase, actual: Observation, criteria: Criteria) -> Comparison:
        if self.reference.has_selection:
            if not (comparison := compare_outputs(actual, criteria, uses_floor_only=True)).mismatch:
                return comparison
            criteria = self._resolve_ties(case, actual, criteria)
        return compare_outputs(actual, criteria)

    def create_criteria(
        self,
        case: InputCase,
        expected: Observation,
        create_modes: CreateModes = (),
        *,
        allows_tf32: bool = False,
    ) -> Criteria:
        """Return the criteria for `case`. `create_modes` are the modes that produced `expected`."""
        return Criteria(
            expected,
            compute_output_scales(
                expected, self.min_scales, case.recipe.factor, self.reference.gradient_provenance
            ),
            partial(self._get_precision, case, expected, allows_tf32),
            partial(self.reference.run_variant, case, create_modes),
            self.reference.has_discontinuities,
            self.loaded_pair.pair.setup.tolerance,
            case.can_exceed_domain,
        )

    def clear_kernel_trace(self) -> None:
        self._kernel_provenance = None

    def release_inputs(self) -> None:
        self._input_buffers = []

    def _get_precision(
        self, case: InputCase, expected: Observation, allows_tf32: bool, name: str, includes_kernel: bool
    ) -> Precision:
        dtype, reference_tags = expected.tensors[name].dtype, self.reference.provenance.get(name, frozenset())

        def derive(kernel_tags: Provenance) -> Precision:
            kernel_tags |= {Operation.TF32_MMA} if allows_tf32 else set()
            return derive_precision(dtype, reference_tags, kernel_tags)

        precision = derive(frozenset())
        if includes_kernel:
            assumed_tags = _ANY_ROUNDING | ({Operation.TF32_MMA} if self.uses_tf32 else set())
            if derive(assumed_tags | {Operation.FP8_MMA_OF_ROUNDED_OPERAND, *reference_tags}) != precision:
                traced_tags = self._trace_kernel(case, expected).get(name, frozenset())
                # No input can be traced through a C++ extension or a CUDA graph, so assume any rounding.
                precision = derive(traced_tags if get_input_names(traced_tags) else assumed_tags)
        precision = adapt_to_scaled_inputs(precision, case.recipe.factor, reference_tags)
        return (
            tighten_precision(precision)
            if self.excess_downcast and not is_quantized_dtype(dtype)
            else precision
        )

    def _trace_kernel(self, case: InputCase, expected: Observation) -> dict[str, Provenance]:
        if self._kernel_provenance is None:
            self._kernel_provenance, flags = {}, self.caller.tf32[Side.KERNEL]
            traced = self.observe(case, dataflow=Dataflow())
            has_same_names = traced.outputs.keys() == expected.outputs.keys()
            names = {} if has_same_names else dict(zip(traced.outputs, expected.outputs, strict=False))
            for name, tags in traced.provenance.items():
                if (flags.matmul and Operation.MATMUL in tags) or (
                    flags.cudnn and Operation.CONVOLUTION in tags
                ):
                    tags |= {Operation.TF32_MMA}
                self._kernel_provenance[names.get(name, name)] = tags
        return self._kernel_provenance

    def _detect_excess_downcast(self) -> None:
        if self.excess_downcast:
            return
        launches, reference = self.caller.launches[Side.KERNEL], self.reference
        if dtypes := {dtype for launch in launches for dtype in launch.properties.downcast_dtypes}:
            origins = (
                tag for tags in reference.provenance.values() for tag in tags if isinstance(tag, Origin)
            )
            reference_dtypes = reference.dataflow.dtypes | {origin.dtype for origin in origins}
            self.excess_downcast = find_excess_downcast(dtypes, reference_dtypes)

    def _detect_tf32(self) -> None:
        flags, operators = self.caller.tf32[Side.KERNEL], self.reference.operators
        if not self.uses_tf32 and (
            any(launch.properties.uses_tf32 for launch in self.caller.launches[Side.KERNEL])
            or (operators.has_float32_factors and flags.matmul and operators.has_matmul)
            or (operators.has_float32_factors and flags.cudnn and operators.has_convolution)
        ):
            self.uses_tf32 = True
            self._channel.send(Update(uses_tf32=True))

    def _resolve_ties(self, case: InputCase, actual: Observation, criteria: Criteria) -> Criteria:
        def get_tolerance(name: str) -> float:
            is_computed = any(isinstance(tag, Rounding) for tag in self.reference.provenance.get(name, ()))
            return criteria.get_precision(name, True).floor / 2 if is_computed else 0

        outputs = align_outputs(actual, criteria.expected)
        assert not isinstance(outputs, str)
        create_mode = create_tie_break_mode(
            lambda mode: self.reference.run_case(case, [lambda: mode]),
            outputs,
            criteria.expected.tensors,
            get_tolerance,
        )
        if create_mode is None:
            return criteria
        return self.create_criteria(case, self.reference.run_case(case, [create_mode]), [create_mode])

    def _compare_distributions(self, case: InputCase, actual: Observation, criteria: Criteria) -> Comparison:
        reference = self.reference.get_instance(case.weight_changes)
        kernel = (
            self.builder.build(case.weight_changes)
            if case.weight_changes or self.reference.has_state
            else self.kernel
        )

        def sample_reference(seed: int) -> dict[str, torch.Tensor]:
            options = CallOptions(seed=seed, create_modes=self.reference.assertion_guards)
            return self.reference.call(reference, case.inputs, options).outputs

        def sample_kernel(seed: int) -> dict[str, torch.Tensor]:
            options = CallOptions(case.poison, seed)
            observation = self.caller.call(
                Side.KERNEL, kernel, case.inputs, self._prepare_inputs(case.inputs), options
            )
            return (
                outputs if isinstance(outputs := align_outputs(observation, criteria.expected), dict) else {}
            )

        tolerances = {name: self._get_tolerance(name, criteria) for name in criteria.expected.outputs}
        first_seed = derive_seed(self.loaded_pair.seed, case.name)
        with self.builder.update_live_reference(case.weight_changes), self.caller.exclude_from_timeout():
            result = compare_distributions(
                sample_reference,
                sample_kernel,
                tolerances,
                first_seed,
                is_screening=self.has_compared_distributions,
            )
        self.has_compared_distributions |= bool(result.random_outputs)
        if result.failure_reason:
            return Comparison(result.failure_reason, is_statistical=True)
        comparison = compare_outputs(actual, criteria, excluded=result.random_outputs)
        if comparison.mismatch and self.reference.operators.uses_own_generator and not result.random_outputs:
            raise Unverified(
                Blame.REFERENCE, "The reference uses its own random generator, which cannot be reseeded"
            )
        if not (comparison.failure_reason or result.is_conclusive):
            cause = (
                "The kernel uses another random stream, and its output has too few independent values to test"
            )
            raise Unverified(Blame.REFERENCE, cause)
        return comparison

    def _get_tolerance(self, name: str, criteria: Criteria) -> tuple[float, float]:
        if criteria.user_tolerance or is_quantized_dtype(criteria.expected.outputs[name].dtype):
            return criteria.user_tolerance or (0, 0)
        floor = criteria.get_precision(name, True).floor
        return floor, floor * criteria.scales[name]

    def _apply_problem_check(self, rejection: str | None, comparison: Comparison) -> Comparison:
        """Combine `comparison` with `rejection`, the result of `run_problem_check`.

        A GPU MODE problem defines its own tolerance, and some, such as QR, have many valid outputs.
        """
        if rejection:
            return comparison if comparison.failure_reason else Comparison(rejection, comparison.max_error)
        if rejection is None or not comparison.failure_reason or self.loaded_pair.pair.setup.tolerance:
            return comparison
        if not self.is_accepted_by_problem:
            self._channel.send_note(
                "The problem's own check accepts an output that kernelpair rejects: "
                f"{comparison.failure_reason}."
            )
        self.is_accepted_by_problem = True
        return Comparison(None, comparison.max_error)

    def _prepare_inputs(self, inputs: list[Any]) -> list[Any]:
        """Return the kernel's copy of `inputs`, in the previous call's buffers where possible.

        New values at the same addresses expose an output that is cached by address.
        """
        if (call_inputs := refill_tensors(self._input_buffers, inputs)) is None:
            self.release_inputs()
            call_inputs = self.loaded_pair.copy_to_device(inputs)
        self._input_buffers = [] if MemoryPolicy.offload_to_host else call_inputs
        return call_inputs
