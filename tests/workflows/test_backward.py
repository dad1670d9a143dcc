import pytest

from kernelpair.analysis import kernels
from kernelpair.model.settings import TimingOptions
from kernelpair.model.timing import Contender
from support import find_failures, format_kernel_source, format_reference_source, get_verdict, run_sources

WEIGHT = "self.weight = nn.Parameter(torch.rand(100))"
MODULE = format_reference_source("return 2 * x * self.weight", WEIGHT)
FUNCTION = """
class Double(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return launch(x)
"""
BACKWARD = "\n    @staticmethod\n    def backward(ctx, upstream):\n        return {}\n"


def build_pair_source(gradient):
    backward = BACKWARD.format(gradient) if gradient else ""
    return (
        MODULE
        + format_kernel_source(forward="return Double.apply(x) * self.weight", init=WEIGHT)
        + FUNCTION
        + backward
    )


TEXTS = {
    "correct": build_pair_source("launch(upstream.contiguous())"),
    "in_place": build_pair_source("upstream.mul_(2)").replace(
        "Double.apply(x) * self.weight", "Double.apply(x * self.weight)"
    ),
    "wrong": build_pair_source("upstream"),
    "ignores_upstream": build_pair_source("torch.full_like(upstream, 2)"),
    "unwritten": build_pair_source(""),
    "bare": MODULE + format_kernel_source(forward="return launch(x * self.weight)", init=WEIGHT),
    "partial": MODULE + format_kernel_source(forward="return launch(x) * self.weight", init=WEIGHT),
    "wrong_forward": MODULE
    + format_kernel_source("x", forward="return launch(x) * self.weight", init=WEIGHT),
}


@pytest.fixture(scope="module")
def results(engine, device, tmp_path_factory):
    return run_sources(engine, tmp_path_factory.mktemp("backward"), TEXTS, device, backward=True)


def test_correct_gradients_pass(results):
    assert not find_failures([results["correct"], results["in_place"]])
    assert results["correct"].has_backward
    assert "outputs and gradients" in results["correct"].outcome.reason


@pytest.mark.parametrize("name", ["wrong", "ignores_upstream"])
def test_incorrect_gradient_is_named_in_reason(results, name):
    assert get_verdict(results[name]) == "incorrect"
    assert "the gradient of input[0]" in results[name].outcome.reason


@pytest.mark.parametrize("name", ["unwritten", "bare", "partial"])
def test_kernel_without_backward_is_unverified(results, name):
    result = results[name]
    assert (get_verdict(result), result.has_backward) == ("unverified", name == "partial")
    assert "the kernel has no backward" in result.outcome.reason
    assert bool(result.timing) == result.device.is_gpu


def test_incorrect_forward_is_reported_without_backward(results):
    assert (get_verdict(results["wrong_forward"]), results["wrong_forward"].has_backward) == (
        "incorrect",
        False,
    )


@pytest.mark.gpu
def test_forward_and_backward_are_timed_for_every_variant(engine, tmp_path):
    texts = {
        "correct": TEXTS["correct"],
        "reference_only": format_reference_source("return torch.softmax(x * self.weight, -1)", WEIGHT),
    }
    timing = TimingOptions(compile=True, cuda_graph=True)
    correct, reference_only = run_sources(
        engine, tmp_path, texts, "cuda:0", backward=True, timing=timing, inspect=True
    ).values()
    assert not find_failures([correct, reference_only])
    assert (reference_only.has_backward, correct.untimed_variant_notes, len(correct.timed_sides)) == (
        True,
        (),
        5,
    )
    assert (
        sum(
            kernel.launches
            for kernel in kernels.get_side_kernels(correct, Contender.KERNEL)
            if kernel.listings
        )
        == 2
    )
