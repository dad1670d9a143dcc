"""Reduces a mismatch of any size to the mismatch map and error histograms of the Check panel."""

import math
from collections.abc import Mapping

import torch

from kernelpair.evaluator.tolerance import (
    Mismatch,
    compute_distance,
    iter_compared_chunks,
    iter_widened_chunks,
)
from kernelpair.model.failure import ERROR_DECADES, Discrepancy, MismatchedElement
from kernelpair.worker.tensors import to_multi_index

MAX_CELLS_PER_AXIS = 64
MAX_REPORTED_ELEMENTS = 10


def create_discrepancy(mismatch: Mismatch, float64_outputs: Mapping[str, torch.Tensor]) -> Discrepancy:
    actual, expected = mismatch.actual, mismatch.expected
    shape, element_count = tuple(expected.shape), mismatch.difference.element_count
    component_count = 2 if expected.is_complex() else 1
    is_vector = sum(size > 1 for size in shape) < 2
    column_count = (
        2 ** math.ceil(math.log2(element_count) / 2)
        if is_vector
        else next(size for size in reversed(shape) if size > 1) * component_count
    )
    row_count = -(-element_count // column_count)
    height, width = min(row_count, MAX_CELLS_PER_AXIS), min(column_count, MAX_CELLS_PER_AXIS)
    mismatch_counts, element_counts = torch.zeros(2, height * width, dtype=torch.int64)
    worst: list[tuple[float, int, float, float]] = []
    for chunk_slice, actual_chunk, expected_chunk, error, is_mismatch in iter_compared_chunks(
        actual, expected, mismatch.bounds
    ):
        index = torch.arange(
            chunk_slice.start, chunk_slice.start + len(is_mismatch), device=is_mismatch.device
        )
        cell = (
            index // column_count * height // row_count * width + index % column_count * width // column_count
        )
        element_counts += cell.bincount(minlength=len(element_counts)).cpu()
        mismatch_counts += cell[is_mismatch].bincount(minlength=len(mismatch_counts)).cpu()
        worst_indices = (
            error.where(is_mismatch, -1).topk(min(MAX_REPORTED_ELEMENTS, int(is_mismatch.sum()))).indices
        )
        worst += zip(
            *(values[worst_indices].tolist() for values in (error, index, actual_chunk, expected_chunk)),
            strict=True,
        )
    # Rounded up, so that one mismatched element among millions is still visible.
    fractions = (mismatch_counts / element_counts.clamp(min=1) * 1000).ceil().view(
        height, width
    ).double() / 1000
    exact = float64_outputs.get(mismatch.name)
    exact = exact if exact is not None and exact.shape == expected.shape else None
    return Discrepancy(
        mismatch.name,
        shape,
        mismatch.difference.mismatch_count,
        column_count,
        tuple(map(tuple, fractions.tolist())),
        _compute_error_histogram(actual, expected if exact is None else exact),
        None if exact is None else _compute_error_histogram(expected, exact),
        tuple(
            MismatchedElement(
                to_multi_index(flat_index // component_count, shape),
                f"{actual_value:.7g}",
                f"{expected_value:.7g}",
                f"{size:.3g}",
            )
            for size, flat_index, actual_value, expected_value in sorted(
                worst, key=lambda element: (-element[0], element[1])
            )[:MAX_REPORTED_ELEMENTS]
        ),
    )


def _compute_error_histogram(values: torch.Tensor, expected: torch.Tensor) -> tuple[int, ...]:
    counts = torch.zeros(len(ERROR_DECADES) + 1, dtype=torch.int64)
    for _, (actual_chunk, expected_chunk) in iter_widened_chunks(values, expected):
        error = compute_distance(actual_chunk, expected_chunk)
        decade = error.log10().floor().clamp(ERROR_DECADES[0], ERROR_DECADES[-1]) - ERROR_DECADES[0] + 1
        counts += decade.long().masked_fill(error == 0, 0).bincount(minlength=len(counts)).cpu()
    return tuple(counts.tolist())
