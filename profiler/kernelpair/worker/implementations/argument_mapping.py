"""Maps a module's weights and inputs to the slots of Inductor's `call`.

Shapes and dtypes restrict the candidates. Among tensors of one shape, likely orders are tried until the
outputs match.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations, permutations, product
from typing import Any

import torch

from kernelpair.evaluator.input_noise import mix_signs
from kernelpair.evaluator.precision import TF32, get_dtype_precision
from kernelpair.worker.adapters.codegen import trace_graph_arguments
from kernelpair.worker.adapters.compile_clock import get_active_time_s
from kernelpair.worker.adapters.operators import OperandRecorder, OperatorObserver
from kernelpair.worker.implementations.graphs import Slot, fit_arguments
from kernelpair.worker.storages import copy_tensors
from kernelpair.worker.tensors import collect_tensors, collect_weights, seed_everything
from kernelpair.worker.verdicts import Incorrect

MAX_ORDER_COUNT = 5040

Names = tuple[str | None, ...]
Call = Callable[[list[Any]], Any]


@dataclass(frozen=True)
class ArgumentMapping:
    names: Names
    """For each slot, a weight's name or an input's name such as `input[0]`, or None for a number."""
    outputs: tuple[int, ...]
    """The indices of `call`'s results that the module returns. The rest are saved for the backward pass."""
    matches_reference: bool
    is_exhaustive: bool

    def as_forward(self, call: Call, slots: list[Any], module: torch.nn.Module) -> Callable[..., Any]:
        weights = collect_weights(module)

        def forward(*inputs: Any) -> Any:
            tensors = weights | collect_tensors(inputs, "input")
            results = call(_build_arguments(slots, self.names, tensors))
            return results[self.outputs[0]] if len(self.outputs) == 1 else [results[n] for n in self.outputs]

        return forward


def find_argument_mapping(
    call: Call, slots: list[Any], module: torch.nn.Module, inputs: list[Any], budget_s: float
) -> ArgumentMapping:
    """Return the mapping with the smallest output error that is found within `budget_s`.

    This randomizes the constant weights of `module`, since all-ones or all-zeros weights are
    indistinguishable.
    """
    deadline = get_active_time_s() + budget_s
    seed_everything(0)
    for weight in collect_weights(module).values():
        is_mutable = weight.is_floating_point() and weight.numel() and 0 not in weight.stride()
        if is_mutable and bool((weight == weight.flatten()[0]).all()):
            weight.detach().add_(torch.rand_like(weight) * 0.5 + 0.25)

    weights = {name: weight.detach().clone() for name, weight in collect_weights(module).items()}
    groups = _group_slots(slots, weights | collect_tensors(inputs, "input"))
    traced_inputs = copy_tensors(inputs)
    with OperandRecorder() as operand_recorder, OperatorObserver() as operators:
        cases = [(inputs, copy_tensors(collect_tensors(module(*traced_inputs))))]
    if not operators.may_assert:  # a wrong order can still match on positive inputs
        with suppress(Exception):
            mixed = mix_signs(inputs)
            cases.insert(0, (mixed, copy_tensors(collect_tensors(module(*copy_tensors(mixed))))))
    tolerance = 2 * max(
        [TF32.floor / 8, *(get_dtype_precision(each.dtype).floor for each in cases[0][1].values())]
    )
    best, min_error, tried = None, math.inf, set[Names]()
    for names in _iter_orders(
        groups, len(slots), _iter_likely_orders(module, traced_inputs, operand_recorder.tensors)
    ):
        if names in tried:
            continue
        if tried and get_active_time_s() > deadline:
            break
        tried.add(names)
        error = 0.0
        for values, expected in cases:
            results = call(
                _build_arguments(slots, names, copy_tensors(weights | collect_tensors(values, "input")))
            )
            outputs = _match_outputs(results, list(expected.values()))
            error = max(
                error, *map(_compute_relative_error, (results[n] for n in outputs), expected.values()), 0
            )
            if error > min_error:
                break
        if best is None or error < min_error:
            best, min_error = (names, outputs), error
        if error <= tolerance:
            break
    assert best is not None
    return ArgumentMapping(
        *best, matches_reference=min_error <= 8 * tolerance, is_exhaustive=len(tried) == _count_orders(groups)
    )


def _build_arguments(slots: list[Any], names: Names, tensors: dict[str, torch.Tensor]) -> list[Any]:
    return fit_arguments(
        slots, [slot if name is None else tensors[name] for slot, name in zip(slots, names, strict=True)]
    )


_Groups = list[tuple[list[int], list[str]]]
"""The indices of the slots of each shape and dtype, with the names of the tensors that fit them."""


def _group_slots(slots: list[Any], tensors: dict[str, torch.Tensor]) -> _Groups:
    indices_by_type = defaultdict(list)
    for index, slot in enumerate(slots):
        if isinstance(slot, Slot):
            indices_by_type[slot.shape, slot.dtype].append(index)
    groups = []
    for (shape, dtype), indices in indices_by_type.items():
        names = [name for name, tensor in tensors.items() if (tensor.shape, tensor.dtype) == (shape, dtype)]
        if len(names) < len(indices):
            raise Incorrect(
                f"The graph takes {len(indices)} {dtype} tensors of shape {shape}, but the module's weights "
                f"and inputs have {len(names)}: it was compiled for another module, size or dtype"
            )
        groups.append((indices, names))
    return groups


def _count_orders(groups: _Groups) -> int:
    return math.prod(math.perm(len(names), len(slot_indices)) for slot_indices, names in groups)


def _iter_likely_orders(
    module: torch.nn.Module, inputs: list[Any], operands: list[list[Any]]
) -> Iterator[list[str]]:
    tensors = collect_weights(module) | collect_tensors(inputs, "input")
    names = {tensor.data_ptr(): name for name, tensor in tensors.items()}

    def order_names(values: Sequence[Any]) -> list[str]:
        used_names = [names.get(value.data_ptr()) for value in values if isinstance(value, torch.Tensor)]
        return list(dict.fromkeys([*filter(None, used_names), *tensors]))

    # Slots are numbered in tracing order, in which a layer's weights precede its input.
    yield order_names(
        [t for step in operands for t in sorted(step, key=lambda t: "input[" in names.get(t.data_ptr(), ""))]
    )
    yield order_names([*collect_tensors(inputs).values(), *(tensor for step in operands for tensor in step)])
    yield order_names(trace_graph_arguments(module, inputs))


def _iter_orders(groups: _Groups, slot_count: int, likely_orders: Iterator[list[str]]) -> Iterator[Names]:
    def assign_slots(choice: Sequence[Sequence[str]]) -> Names:
        names_by_slot = {
            slot_index: name
            for (slot_indices, _), names in zip(groups, choice, strict=True)
            for slot_index, name in zip(slot_indices, names, strict=False)
        }
        return tuple(map(names_by_slot.get, range(slot_count)))

    guesses = []
    for order in likely_orders:
        guesses.append([sorted(names, key=order.index) for _, names in groups])
        yield assign_slots(guesses[-1])
        if _count_orders(groups) <= 24:  # trying every order is faster than tracing
            break
    for guess in reversed(guesses):
        for group_index, names in enumerate(guess):
            for changed in _iter_neighbor_orders(names):
                yield assign_slots([*guess[:group_index], changed, *guess[group_index + 1 :]])
    if _count_orders(groups) <= MAX_ORDER_COUNT:
        yield from map(
            assign_slots, product(*(permutations(names, len(slot_indices)) for slot_indices, names in groups))
        )


def _iter_neighbor_orders(names: list[str]) -> Iterator[list[str]]:
    for a, b in combinations(range(len(names)), 2):
        before, between, after = names[:a], names[a + 1 : b], names[b + 1 :]
        yield [*before, names[b], *between, names[a], *after]
        yield [*before, *between, names[b], names[a], *after]
        yield [*before, names[b], names[a], *between, *after]


def _match_outputs(results: Sequence[Any], expected: list[torch.Tensor]) -> tuple[int, ...]:
    """Return the indices of `results` with the `expected` shapes. A graph returns mutated inputs first."""
    remaining = ((n, value) for n, value in enumerate(results) if isinstance(value, torch.Tensor))
    indices = [
        next((n for n, value in remaining if value.shape == tensor.shape), None) for tensor in expected
    ]
    if None in indices:
        return tuple(range(min(len(expected), len(results))))
    return tuple(n for n in indices if n is not None)


def _compute_relative_error(actual: Any, expected: torch.Tensor) -> float:
    if not isinstance(actual, torch.Tensor) or actual.shape != expected.shape:
        return math.inf
    actual_values, expected_values = (
        t.cpu().to(torch.complex128).nan_to_num(1e30, 2e30, -2e30) for t in (actual, expected)
    )
    scale = expected_values.abs().where(expected_values.abs() < 1e30, 0).sum().clamp(min=1e-30)
    return float((actual_values - expected_values).abs().sum() / scale)
