"""Unit tests of the derived precision of each output, and of the comparison. They start no worker."""

import math

import pytest
import torch

from kernelpair.evaluator.comparison import Criteria, compare_outputs
from kernelpair.evaluator.precision import adapt_to_scaled_inputs, derive_precision
from kernelpair.evaluator.tolerance import (
    Bounds,
    compute_difference,
    compute_distance,
    compute_scale,
    estimate_gain,
)
from kernelpair.worker.adapters.dataflow import Dataflow, Operation, Rounding
from kernelpair.worker.execution.observation import Observation

E4M3 = torch.float8_e4m3fn


def draw_normal(*shape, dtype=torch.float32):
    return torch.randn(shape, generator=torch.Generator().manual_seed(len(shape))).to(dtype)


def trace_reference(reference, *inputs):
    dataflow = Dataflow()
    dataflow.register_inputs({f"input[{index}]": tensor for index, tensor in enumerate(inputs)})
    with dataflow:
        output = reference(*inputs)
    return output, dataflow.get_provenance(output)


def create_criteria(reference, *inputs, kernel_tags=(), **fields):
    output, provenance = trace_reference(reference, *inputs)

    def run_variant(variant):
        if variant.uses_float64:
            return {"output": reference(*(tensor.double() for tensor in inputs))}
        if variant.change_tensors:
            return {"output": reference(*variant.change_tensors(inputs))}
        with variant.create_modes[0]():
            return {"output": reference(*inputs)}

    precision = derive_precision(output.dtype, provenance, frozenset(kernel_tags))
    scales = {"output": compute_scale(output)}
    return Criteria(Observation({"output": output}), scales, lambda *_: precision, run_variant, **fields)


def get_failure_reason(criteria, actual):
    return compare_outputs(Observation({"output": actual}), criteria).failure_reason


@pytest.mark.parametrize(
    ("reference", "dtypes", "expected_floor"),
    [
        (lambda x: x * 3, [torch.float64], 2**-40),
        (lambda x: x * 3, [torch.float32], 2**-15),
        (lambda x: x * 3, [torch.float16], 2**-9),
        (lambda x: x * 3, [torch.bfloat16], 2**-6),
        (lambda x, unused: x * 3, [torch.float32, torch.bfloat16], 2**-15),
        (lambda x: x.float() * 3, [torch.bfloat16], 2**-15),
        (lambda x: x.float() * 3, [E4M3], 2**-15),
        (lambda x, scale: x * scale.float(), [torch.float32, torch.float8_e8m0fnu], 2**-15),
        (lambda x: (x * 3).float(), [torch.bfloat16], 2**-6),
        (lambda x: (x.float() * 3).double(), [torch.float64], 2**-15),
    ],
)
def test_floor_depends_on_upstream_roundings(reference, dtypes, expected_floor):
    output, provenance = trace_reference(reference, *(draw_normal(8).abs().to(dtype) for dtype in dtypes))
    assert derive_precision(output.dtype, provenance, frozenset()).floor == expected_floor


@pytest.mark.parametrize(
    ("input_dtype", "kernel_tag", "expected_floor"),
    [
        (torch.bfloat16, Rounding(torch.bfloat16), 2**-6),
        (torch.float16, Rounding(torch.bfloat16), 2**-15),
        (torch.float32, Rounding(torch.float16), 2**-15),
        (torch.float32, Operation.FP8_MMA, 2**-15),
        (torch.float32, Operation.TF32_MMA, 1.5e-3),
    ],
)
def test_kernel_may_round_only_as_coarsely_as_its_inputs(input_dtype, kernel_tag, expected_floor):
    _, provenance = trace_reference(lambda x: x.float() * 3, draw_normal(8, dtype=input_dtype))
    assert derive_precision(torch.float32, provenance, frozenset({kernel_tag})).floor == expected_floor


@pytest.mark.parametrize(
    ("reference", "expected_floor"),
    [(torch.relu, 2**-15), (lambda x: x.softmax(-1), 2**-12), (lambda x: (x @ x.T).softmax(-1), 2**-7)],
)
def test_large_inputs_raise_the_floor_only_through_an_exponential(reference, expected_floor):
    _, provenance = trace_reference(reference, draw_normal(8, 8))
    precision = derive_precision(torch.float32, provenance, frozenset())
    assert adapt_to_scaled_inputs(precision, 64, provenance).floor == expected_floor
    assert adapt_to_scaled_inputs(precision, 1, provenance) == precision


def test_distance_treats_equal_nonfinite_values_as_equal():
    first = torch.tensor([math.nan, math.inf, math.inf, math.nan, 1])
    second = torch.tensor([math.nan, math.inf, -math.inf, 0, 3])
    assert compute_distance(first, second).tolist() == [0, 0, math.inf, math.inf, 2]


def test_scale_ignores_zeros_and_the_fill_value_of_a_mask():
    assert compute_scale(torch.tensor([0, 0, 0.25, -0.75])) == 0.5
    assert compute_scale(torch.tensor([0.5, -1e9] * 50)) == 1


def test_difference_locates_the_elements_beyond_the_bounds():
    expected = torch.ones(3, 4)
    actual = expected + torch.tensor([[0, 0.1, 0, 0], [0.2, 0, -0.5, 0], [0, 0.25, 0, 0]])
    difference = compute_difference(actual, expected, Bounds(0.1, 0.05, None, finite_only=False))
    assert (difference.mismatch_count, difference.first_mismatch_index, difference.last_mismatch_index) == (
        3,
        4,
        9,
    )
    assert (difference.worst_index, difference.worst_actual, difference.max_error) == ((1, 2), 0.5, 0.5)


def test_gain_is_estimated_despite_noise():
    expected = draw_normal(4096)
    gain, standard_error = estimate_gain(expected * 1.02 + 0.05 * draw_normal(1, 4096)[0], expected, 0.8)
    assert gain == pytest.approx(0.02, abs=4 * standard_error)
    assert 0 < standard_error < 0.002


def test_reordered_sum_passes_and_hidden_half_precision_fails():
    x = draw_normal(16, 4096)
    criteria = create_criteria(lambda x: x.sum(-1), x)
    assert get_failure_reason(criteria, sum(x.unbind(-1))) is None
    assert get_failure_reason(criteria, x.half().float().sum(-1))


def test_cancellation_in_reference_widens_tolerance():
    x = draw_normal(16, 256) + 100
    criteria = create_criteria(lambda x: (x * x).mean(-1) - x.mean(-1) ** 2, x)
    exact = x.double().var(-1, correction=0).float()
    assert not torch.allclose(exact, criteria.expected.outputs["output"], rtol=2**-14, atol=0)
    assert get_failure_reason(criteria, exact) is None
    assert get_failure_reason(criteria, 2 * exact)


def test_small_gain_in_bfloat16_fails_although_each_element_is_within_the_floor():
    x = draw_normal(4096, dtype=torch.bfloat16)
    criteria = create_criteria(lambda x: x * 3, x)
    assert get_failure_reason(criteria, x + x + x) is None
    assert "on average 1.01" in get_failure_reason(criteria, (x.float() * 3 * 1.012).bfloat16())


@pytest.mark.parametrize("change", [lambda x: -x, lambda x: x * 1.125, lambda x: x.roll(1)])
def test_fp8_output_has_no_floor(change):
    x = draw_normal(512)
    criteria = create_criteria(lambda x: (x * 7).to(E4M3), x, has_discontinuities=True)
    assert get_failure_reason(criteria, (x / (1 / 7)).to(E4M3)) is None
    assert get_failure_reason(criteria, change(x * 7).to(E4M3))


@pytest.mark.parametrize(
    ("codes", "is_valid"), [([2, 7], True), ([3, 7], True), ([1, 7], False), ([4, 7], False), ([2, 8], False)]
)
def test_only_a_midpoint_may_round_either_way(codes, is_valid):
    criteria = create_criteria(
        lambda x: (x / 2).round().to(torch.int8), torch.tensor([5.0, 14.2]), has_discontinuities=True
    )
    assert (get_failure_reason(criteria, torch.tensor(codes, dtype=torch.int8)) is None) == is_valid


def emulate_truncating_matmul(a, b):
    """Emulate an FP8 tensor core: 32 products and the accumulator keep 14 bits below the largest of them."""
    total = torch.zeros(len(a), len(b), 1)
    for left, right in zip(a.float().split(32, 1), b.float().split(32, 1), strict=True):
        terms = torch.cat((total, left[:, None] * right), -1)
        unit = torch.exp2(terms.abs().amax(-1, keepdim=True).frexp().exponent - 14.0)
        total = ((terms / unit).trunc() * unit).sum(-1, keepdim=True)
    return total[..., 0]


@pytest.mark.parametrize("output_dtype", [torch.float32, torch.bfloat16, E4M3])
@pytest.mark.parametrize("term_count", [128, 8192])
def test_truncating_accumulator_passes_and_a_gain_fails(term_count, output_dtype):
    def create_matmul_criteria(a, b):
        return create_criteria(
            lambda a, b: (a.float() @ b.float().T / 32).to(output_dtype),
            a,
            b,
            kernel_tags=[Operation.FP8_MMA],
        )

    signed = draw_normal(2, 64, term_count)
    for a, b in (signed.abs().to(E4M3), signed.to(E4M3)):
        criteria, product = create_matmul_criteria(a, b), emulate_truncating_matmul(a, b) / 32
        assert get_failure_reason(criteria, product.to(output_dtype)) is None
    assert get_failure_reason(criteria, (product * 1.05).to(output_dtype))


def test_user_tolerance_replaces_the_derived_one():
    x = draw_normal(64)
    assert get_failure_reason(create_criteria(torch.neg, x, user_tolerance=(0.1, 0)), -1.09 * x) is None
    assert get_failure_reason(create_criteria(torch.neg, x, user_tolerance=(0, 0)), -x * (1 + 2**-22))


@pytest.mark.parametrize(
    ("outputs", "expected_reason"),
    [
        ({"output": torch.zeros(2, 2)}, "output has shape (2, 2), expected (4,)"),
        ({"output": torch.zeros(4).half()}, "output has dtype torch.float16, expected torch.float32"),
        ({}, "the kernel returns 0 values, expected 1"),
    ],
)
def test_output_structure_must_match(outputs, expected_reason):
    assert (
        compare_outputs(Observation(outputs), create_criteria(torch.neg, torch.zeros(4))).failure_reason
        == expected_reason
    )
