"""Unit tests that derived inputs differ from the provided ones and preserve their structure."""

import math

import pytest
import torch

from kernelpair.evaluator.transforms import flip_weight_signs, perturb_weight, transform_input
from kernelpair.model.failure import InputTransform

TRANSFORMS = [{"signs": "mixed"}, {"signs": "negative", "factor": 4}, {"halves_slices": True}]


def draw_uniform(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0)) + 0.5


def apply_transform(provided, **fields):
    return transform_input(provided, provided, "cpu", **vars(InputTransform(**fields)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float8_e4m3fn])
@pytest.mark.parametrize("fields", TRANSFORMS)
def test_duplicates_symmetry_and_zeros_are_preserved(fields, dtype):
    square = draw_uniform(16, 16)
    for provided, has_structure in (
        (torch.cat((square, square), -1), lambda tensor: torch.equal(*tensor.chunk(2, -1))),
        (square + square.T, lambda tensor: torch.equal(tensor, tensor.T)),
        (square.tril(), lambda tensor: torch.equal(tensor, tensor.tril())),
    ):
        result = apply_transform(provided.to(dtype), **fields).float()
        assert has_structure(result)
        assert not torch.equal(result, provided.to(dtype).float())


@pytest.mark.parametrize("fields", TRANSFORMS)
def test_sort_order_and_infinities_are_preserved(fields):
    result = apply_transform(draw_uniform(4, 32).sort().values, sorted_dims=((1, False),), **fields)
    assert bool((result.diff() >= 0).all())
    mask = torch.full((4, 4), -math.inf).triu(1)
    assert torch.equal(apply_transform(mask, **fields), mask)


def test_halving_slices_separates_the_statistics_of_long_rows():
    means = apply_transform(draw_uniform(4, 4096).bfloat16(), halves_slices=True).float().mean(-1)
    assert (means / means.max()).sort().values.tolist() == pytest.approx([0.5, 0.5, 1, 1], abs=0.03)


def test_adjacent_seeds_give_unrelated_signs():
    first, second = (apply_transform(draw_uniform(4096), signs="mixed", seed=seed) > 0 for seed in (0, 1))
    assert float((first == second).float().mean()) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("weight", [torch.ones(()), torch.ones(64), torch.zeros(64)])
def test_each_element_of_a_weight_changes_and_some_change_sign(weight):
    perturbed = perturb_weight(weight, seed=3, index=1)
    assert float((perturbed - weight).abs().min()) >= 0.149
    assert bool((flip_weight_signs(perturbed, seed=3) == -perturbed).any())
