"""Formats a mismatch as a message that gives its location and its error pattern."""

import torch

from kernelpair.evaluator.tolerance import Mismatch, flatten_to_real, iter_compared_chunks

SAMPLE_ELEMENTS = 1 << 16
PATTERN_TOLERANCE = 1e-3


def format_mismatch(mismatch: Mismatch) -> str:
    difference = mismatch.difference
    if difference.element_count == 1:
        return f"{mismatch.name} is {difference.worst_actual:.6g}, expected {difference.worst_expected:.6g}"
    verb = "is" if difference.mismatch_count == 1 else "are"
    worst = (
        f"largest error at {list(difference.worst_index)}: "
        f"actual {difference.worst_actual:.6g}, expected {difference.worst_expected:.6g}"
    )
    return f"{format_mismatched_elements(mismatch)} {verb} {_describe_error_pattern(mismatch)}; {worst}"


def format_mismatched_elements(mismatch: Mismatch) -> str:
    difference, name = mismatch.difference, mismatch.name
    count, total = difference.mismatch_count, difference.element_count
    is_contiguous = difference.last_mismatch_index - difference.first_mismatch_index + 1 == count
    if count == total:
        return name if total == 1 else f"all {count:,} elements of {name}"
    if count > 1 and is_contiguous and difference.last_mismatch_index == total - 1:
        return f"the last {count:,} elements of {name}"
    if count > 1 and is_contiguous and difference.first_mismatch_index == 0:
        return f"the first {count:,} elements of {name}"
    return f"{count:,} of {total:,} elements of {name}{_format_column_range(mismatch) if count > 3 else ''}"


def _format_column_range(mismatch: Mismatch) -> str:
    shape = mismatch.expected.shape
    if len(shape) < 2 or mismatch.expected.is_complex():
        return ""
    first, last = shape[-1], -1
    for chunk_slice, _, _, _, is_mismatch in iter_compared_chunks(
        mismatch.actual, mismatch.expected, mismatch.bounds
    ):
        if len(columns := (is_mismatch.nonzero() + chunk_slice.start) % shape[-1]):
            first, last = min(first, int(columns.min())), max(last, int(columns.max()))
    if first == last:
        return f", all in column {first},"
    is_narrow_range = last - first < min(shape[-1] / 2, mismatch.difference.mismatch_count / 3)
    return f", all in columns {first} to {last}," if is_narrow_range else ""


def _describe_error_pattern(mismatch: Mismatch) -> str:
    actual, expected = next(
        (
            actual[is_mismatch][:SAMPLE_ELEMENTS].cpu().double(),
            expected[is_mismatch][:SAMPLE_ELEMENTS].cpu().double(),
        )
        for _, actual, expected, _, is_mismatch in iter_compared_chunks(
            mismatch.actual, mismatch.expected, mismatch.bounds
        )
        if is_mismatch.any()
    )
    if not actual.isfinite().any():
        return "NaN" if actual.isnan().all() else "not finite"
    if len(actual) < 4:
        return "wrong"
    if (actual == actual[0]).all():
        return f"{actual[0]:.6g}"
    for values, template in (
        (actual / expected, "{:.4g} times the expected values"),
        (actual - expected, "off by {:+.4g}"),
    ):
        median = values.median()
        deviation = abs(median - 1) if "times" in template else abs(median)
        if ((values - median).abs() <= PATTERN_TOLERANCE * 10 * deviation).all() and expected.std() > 0:
            return template.format(median)
    is_small_error = (actual - expected).abs().max() < 2**-5 * expected.abs().max()
    if not is_small_error and mismatch.difference.element_count <= SAMPLE_ELEMENTS * 16:
        sorted_actual, sorted_expected = (
            flatten_to_real(tensor).cpu().double().sort().values
            for tensor in (mismatch.actual, mismatch.expected)
        )
        if torch.allclose(sorted_actual, sorted_expected, mismatch.bounds.relative, mismatch.bounds.absolute):
            return "permuted"
    is_float32 = mismatch.expected.dtype == torch.float32
    if (
        is_float32
        and is_small_error
        and mismatch.difference.mismatch_count * 10 > mismatch.difference.element_count
    ):
        return "slightly off, as if computed in a lower precision or with another constant"
    return "wrong"
