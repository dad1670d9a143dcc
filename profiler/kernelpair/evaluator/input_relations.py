"""Finds pairs of inputs whose elements are related in every draw, so that neither may be varied alone."""

import re
from collections.abc import Mapping
from itertools import combinations

import torch

from kernelpair.evaluator.input_structure import InputStructure, InputUsage

MIN_ELEMENTS, MAX_ELEMENTS = 16, 1024
_BOUND_NAME = re.compile(r"(^|_)(lo|low|lower|min|hi|high|upper|max)($|_)", re.IGNORECASE)


def find_related_inputs(
    draws: list[dict[str, torch.Tensor]],
    structures: Mapping[str, InputStructure],
    usages: Mapping[str, InputUsage],
) -> set[str]:
    """Return the names of the inputs that are a lower and an upper bound, or a cosine and a sine."""
    samples = {
        name: torch.cat([draw[name].reshape(-1)[:MAX_ELEMENTS].cpu().double() for draw in draws])
        for name, structure in structures.items()
        if structure.is_variable and not structure.is_constant and all(name in draw for draw in draws)
    }
    related: set[str] = set()
    for names in combinations(samples, 2):
        first, second = (samples[name] for name in names)
        if any(draw[names[0]].shape != draw[names[1]].shape for draw in draws) or torch.equal(first, second):
            continue
        has_bound_names = all(_BOUND_NAME.search(usages[name].parameter_name) for name in names)
        if _is_ordered_pair(first, second, has_bound_names) or _is_on_unit_circle(first, second):
            related.update(names)
    return related


def _is_ordered_pair(first: torch.Tensor, second: torch.Tensor, has_bound_names: bool) -> bool:
    """Return whether one of `first` and `second` is an elementwise bound of the other.

    Independent inputs with disjoint ranges count only if `has_bound_names` is true.
    """
    low, high = (first, second) if first.sum() <= second.sum() else (second, first)
    if not bool((low <= high).all()):
        return False
    return has_bound_names or int((low > high.roll(len(high) // 3 + 1)).sum()) >= MIN_ELEMENTS


def _is_on_unit_circle(first: torch.Tensor, second: torch.Tensor) -> bool:
    return len(first) >= MIN_ELEMENTS and bool(((first.hypot(second) - 1).abs() < 0.01).all())
