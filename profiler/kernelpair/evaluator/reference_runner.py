"""Runs the reference to compute expected outputs, and records how it uses its inputs."""

import random
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from torch.func import functional_call

from kernelpair.evaluator.input_cases import InputCase
from kernelpair.evaluator.input_structure import InputUsage
from kernelpair.evaluator.uncertainty import Variant
from kernelpair.evaluator.weights import Weights, assign_weights
from kernelpair.model.pair import ProgramKind, Side
from kernelpair.worker.adapters.dataflow import Dataflow, Provenance, get_input_names
from kernelpair.worker.adapters.operators import INDEX_CHECKING_OPERATORS, CheckOnCpu, OperatorObserver
from kernelpair.worker.adapters.perturbations import ROUNDING_OPERATORS
from kernelpair.worker.adapters.selections import SELECTION_OPERATORS
from kernelpair.worker.execution.calls import Caller, CallOptions
from kernelpair.worker.execution.observation import Observation
from kernelpair.worker.implementations.backward import GRADIENT_PREFIX
from kernelpair.worker.loaded_pair import LoadedPair
from kernelpair.worker.storages import copy_tensors
from kernelpair.worker.tensors import MemoryPolicy, collect_tensors, collect_weights, is_bitwise_equal

_ORDER_KEY_OPERATORS = {"_to_copy", "clone", "abs", "neg", "_softmax", "sigmoid"}

CreateModes = Sequence[Callable[[], Any]]


class ReferenceRunner:
    def __init__(self, loaded_pair: LoadedPair, caller: Caller) -> None:
        self.built = loaded_pair.build(Side.REFERENCE)
        self.module = self.built.module
        self.initial_weights: Weights = copy_tensors(collect_weights(self.module), "cpu")
        """The weights as the constructor initialized them."""
        self.weights = dict(self.initial_weights)
        """The weights before the first call."""
        self.is_random = False
        self.has_state = False
        """Whether a call modifies the reference, so that each comparison needs new instances."""
        self.operators, self.dataflow = OperatorObserver(), Dataflow()
        """The operators and the dataflow that were recorded during the first call."""
        self.provenance: dict[str, Provenance] = {}
        self.usages: dict[str, InputUsage] = {}
        self.assertion_guards: CreateModes = ()
        """Dispatch modes that keep derived inputs from triggering a fatal device-side assertion."""
        self._is_finite = True
        self._loaded_pair = loaded_pair
        self._caller = caller

    @property
    def is_mode_dependent(self) -> bool:
        """Whether the reference may behave differently in training mode."""
        return any(
            "training" in submodule.forward.__code__.co_names
            for submodule in self.module.modules()
            if hasattr(submodule.forward, "__code__")
        )

    @property
    def gradient_provenance(self) -> dict[str, Provenance]:
        return {name: tags for name, tags in self.provenance.items() if name.startswith(GRADIENT_PREFIX)}

    @property
    def has_selection(self) -> bool:
        return not SELECTION_OPERATORS.isdisjoint(self.dataflow.operator_names)

    @property
    def is_selection_only(self) -> bool:
        """Whether the reference returns its selections unprocessed, so each tie-break can be validated."""
        return (
            self.has_selection and self.dataflow.operator_names <= SELECTION_OPERATORS | _ORDER_KEY_OPERATORS
        )

    @property
    def has_discontinuities(self) -> bool:
        has_rounding = not ROUNDING_OPERATORS.isdisjoint(self.dataflow.operator_names)
        return has_rounding or self.has_selection or self.operators.has_quantization

    def set_weights(self, values: Weights) -> None:
        self.weights |= values
        assign_weights(self.module, values)

    def run_first_call(self, inputs: list[Any]) -> Observation:
        """Run the reference on `inputs`, and record its randomness, state, dataflow and input usage."""

        def call_and_compare_generators(*args: Any) -> Any:
            before = _get_generator_states()
            returned = self.module(*args)
            self.is_random = before != _get_generator_states() or self.operators.uses_own_generator
            return returned

        attributes = _snapshot_attributes(self.module)
        options = CallOptions(create_modes=[lambda: self.operators], dataflow=self.dataflow)
        observation = self.call(call_and_compare_generators, inputs, options)
        self._is_finite, self.provenance = observation.is_finite, observation.provenance
        current_weights = collect_weights(self.module)
        self.has_state = attributes != _snapshot_attributes(self.module) or not all(
            name in current_weights and is_bitwise_equal(value, current_weights[name])
            for name, value in self.weights.items()
        )
        self._record_usages(inputs, observation)
        return observation

    def run_case(self, case: InputCase, create_modes: CreateModes = ()) -> Observation:
        options = CallOptions(
            create_modes=[*(self.assertion_guards if case.can_exceed_domain else ()), *create_modes]
        )
        return self.call(self.get_instance(case.weight_changes), case.inputs, options, case.call_count)

    def run_case_if_defined(self, case: InputCase) -> Observation | None:
        """Run the reference on `case`. Return None if the inputs are outside its domain."""
        operators = OperatorObserver()
        try:
            observation = self.run_case(case, [lambda: operators] if self.operators.casts_to_integers else [])
        except torch.OutOfMemoryError:
            raise
        except Exception:
            return None
        return (
            None if operators.has_overflow or (self._is_finite and not observation.is_finite) else observation
        )

    def run_variant(
        self, case: InputCase, create_modes: CreateModes, variant: Variant
    ) -> dict[str, torch.Tensor]:
        """Return the outputs of `variant`, or an empty dict if the reference cannot run it."""
        # Generated kernels do not adapt to their tensors' dtype, and random numbers depend on the dtype.
        if variant.uses_float64 and (
            self.is_random or self._loaded_pair.pair.reference.kind is ProgramKind.GRAPH
        ):
            return {}
        try:
            module = self.get_instance(case.weight_changes)
            tensors = (
                case.inputs,
                {name: weight for name, weight in collect_weights(module).items() if "[" not in name},
            )
            if variant.uses_float64:
                inputs, weights = copy_tensors(tensors, float_dtype=torch.float64)
            else:
                inputs, weights = variant.change_tensors(tensors) if variant.change_tensors else tensors
            options = CallOptions(create_modes=[*self.assertion_guards, *variant.create_modes, *create_modes])
            gradients = self._loaded_pair.gradients
            with (
                _use_default_dtype(torch.float64 if variant.uses_float64 else None),
                gradients.upstream.apply_transform(variant.change_tensors) if gradients else nullcontext(),
            ):
                return self.call(
                    partial(_call_with_weights, module, weights), inputs, options, case.call_count
                ).tensors
        except Exception as error:  # many modules cannot run in float64, and the other variants still count
            if isinstance(error, torch.OutOfMemoryError) and not (
                variant.uses_float64 or MemoryPolicy.offload_to_host
            ):
                raise
            return {}

    def get_instance(self, weight_changes: Weights, *, is_new: bool = False) -> torch.nn.Module:
        if not (weight_changes or is_new or self.has_state):
            return self.module
        module = self._loaded_pair.build(Side.REFERENCE).module
        assign_weights(module, {**self.weights, **weight_changes})
        return module

    def call(self, module: Any, inputs: list[Any], options: CallOptions, call_count: int = 1) -> Observation:
        for _ in range(call_count):
            observation = self._caller.call(
                Side.REFERENCE, module, inputs, self._loaded_pair.copy_to_device(inputs), options
            )
        return observation

    def _record_usages(self, inputs: list[Any], observation: Observation) -> None:
        dataflow, tensors = self.dataflow, collect_tensors(inputs, "input")
        is_traced = all(name in observation.provenance for name in observation.tensors)
        read_names = get_input_names(
            frozenset().union(*(observation.provenance.get(name, ()) for name in observation.tensors))
        )
        self.usages = {
            name: InputUsage(
                self._loaded_pair.describe_input(name),
                reaches_output=name in read_names or not (is_traced and read_names),
                is_index=name in dataflow.index_inputs,
                is_exponentiated=name in dataflow.exponentiated_inputs,
                is_modified=name in observation.changed_inputs,
                is_only_input=len(tensors) == 1,
            )
            for name in tensors
        }
        computes_indices = any(map(INDEX_CHECKING_OPERATORS.search, dataflow.operator_names)) and (
            bool(self._loaded_pair.pair.setup.domain)
            or any(tensors[name].is_floating_point() for name in dataflow.index_inputs & tensors.keys())
        )
        if self._loaded_pair.device == "cuda" and (self.operators.may_assert or computes_indices):
            self.assertion_guards = [CheckOnCpu]


def _call_with_weights(module: torch.nn.Module, weights: dict[str, torch.Tensor], *inputs: Any) -> Any:
    return functional_call(module, weights, inputs)


def _get_generator_states() -> list[object]:
    with torch.utils._python_dispatch._disable_current_modes():
        states = [
            torch.get_rng_state(),
            *([torch.cuda.get_rng_state()] if torch.cuda.is_initialized() else []),
        ]
        digests: list[object] = [hash(tuple(state.view(torch.int64).tolist())) for state in states]
    numpy = sys.modules.get("numpy")
    return [*digests, random.getstate(), numpy and numpy.random.get_state()[2]]


def _snapshot_attributes(module: torch.nn.Module) -> list[object]:
    """Return enough of the attributes of `module` to detect a counter or a tensor kept between calls."""
    return [
        (name, value if isinstance(value, int | float | str) else type(value))
        for child in module.modules()
        for name, value in vars(child).items()
    ]


@contextmanager
def _use_default_dtype(dtype: torch.dtype | None) -> Iterator[None]:
    previous_dtype = torch.get_default_dtype()
    torch.set_default_dtype(dtype or previous_dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(previous_dtype)
