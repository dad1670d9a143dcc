"""Accepts any valid tie-break, by making the reference select the same elements as the kernel."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import torch

from kernelpair.evaluator.tolerance import compute_distance, compute_scale
from kernelpair.worker.adapters.selections import Selection, SelectionMode

Outputs = Mapping[str, torch.Tensor]


def create_tie_break_mode(
    run_reference: Callable[[SelectionMode], object],
    actual: Outputs,
    expected: Outputs,
    get_tolerance: Callable[[str], float],
) -> Callable[[], Any] | None:
    """Return a factory of dispatch modes under which the reference selects the kernel's valid indices.

    Indices are valid if they are in range, distinct, and select the reference's values within the relative
    tolerance of the output that reveals them. Other rows keep the reference's indices, and so mismatch.
    Returns None if no output reveals a selection.
    """
    proposals: dict[int, tuple[torch.Tensor, float]] = {}
    adopted: dict[int, torch.Tensor] = {}

    def record_proposal(position: int, selection: Selection) -> None:
        for name, indices in _recover_indices(selection, actual, expected):
            proposals.setdefault(position, (indices, get_tolerance(name)))

    def validate_proposal(position: int, selection: Selection) -> torch.Tensor | None:
        if position in proposals:
            adopted[position] = _merge_valid_rows(selection, *proposals[position])
        return adopted.get(position)

    run_reference(SelectionMode(record_proposal))
    if not proposals:
        return None
    # Validated in a second run, since one selection can change the operand of the next.
    run_reference(SelectionMode(validate_proposal))
    return partial(SelectionMode, lambda position, selection: adopted.get(position))


def _recover_indices(
    selection: Selection, actual: Outputs, expected: Outputs
) -> Iterator[tuple[str, torch.Tensor]]:
    """Yield the kernel's indices from each output that reveals them. -1 marks an unknown index."""
    indices, dim = selection.indices, selection.dim
    selected_count, row_count = indices.shape[dim], indices.numel() // indices.shape[dim]
    for name, expected_values in expected.items():
        count, remainder = divmod(expected_values.numel(), row_count)
        if name not in actual or remainder or not 0 < count <= selected_count or expected_values.is_complex():
            continue
        for start in (0, selected_count - count):  # the output may be a slice, as of `argsort(x)[:, :k]`
            index_slice = indices.narrow(dim, start, count)
            if torch.equal(
                expected_values.to(index_slice.device).double().reshape(index_slice.shape),
                index_slice.double(),
            ):
                recovered, values = torch.full_like(indices, -1), actual[name].to(index_slice.device).double()
                # An invalid index stays invalid, and distinct from the marker.
                values = values.where(
                    (values >= 0) & (values == values.round()), selection.operand.shape[dim]
                )
                recovered.narrow(dim, start, count).copy_(values.reshape(index_slice.shape))
                yield name, recovered
    for name, expected_values in expected.items():
        if name in actual and expected_values.numel() == selection.operand.numel() > indices.numel():
            mask = _recover_mask(selection, actual[name], expected_values)
            if mask is not None:
                yield name, _order_like_reference(selection, mask.float().topk(selected_count, dim).indices)


def _recover_mask(selection: Selection, actual: torch.Tensor, expected: torch.Tensor) -> torch.Tensor | None:
    """If `expected` has one value wherever nothing is selected, return where `actual` has another."""
    if expected.is_complex():
        return None
    operand = selection.operand
    actual, expected = (
        tensor.to(operand.device).double().reshape(operand.shape) for tensor in (actual, expected)
    )
    is_selected = torch.zeros_like(operand, dtype=torch.bool).scatter_(selection.dim, selection.indices, True)
    background = expected[~is_selected]
    if bool((background == background[0]).all()) and bool((expected[is_selected] != background[0]).any()):
        return actual != background[0]
    return None


def _order_like_reference(selection: Selection, indices: torch.Tensor) -> torch.Tensor:
    values, dim = selection.operand.double(), selection.dim
    ascending = indices.gather(dim, values.gather(dim, indices).argsort(dim))
    return torch.empty_like(indices).scatter_(
        dim, values.gather(dim, selection.indices).argsort(dim), ascending
    )


def _merge_valid_rows(selection: Selection, proposed: torch.Tensor, tolerance: float) -> torch.Tensor:
    values, dim, is_revealed = selection.operand.double(), selection.dim, proposed >= 0
    length = values.shape[dim]
    indices = proposed.where(is_revealed, selection.indices).clamp(max=length - 1)
    actual, expected = values.gather(dim, indices), values.gather(dim, selection.indices)
    if not selection.is_ordered:
        actual, expected = actual.sort(dim).values, expected.sort(dim).values
    allowed = tolerance * (expected.abs().nan_to_num(posinf=0) + compute_scale(expected))
    is_valid = (proposed < length) & (compute_distance(actual, expected) <= allowed)
    if selection.is_in_window:
        return indices.where(is_valid & selection.is_in_window(indices), selection.indices)
    ordered = proposed.sort(dim).values
    is_repeated = (ordered.diff(dim=dim) == 0) & (ordered.narrow(dim, 1, ordered.shape[dim] - 1) >= 0)
    return indices.where(
        is_valid.all(dim, keepdim=True) & ~is_repeated.any(dim, keepdim=True), selection.indices
    )
