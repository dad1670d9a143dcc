"""Tests that probes vary inputs and weights enough to expose errors, and preserve input invariants."""

from dataclasses import replace

import pytest

from kernelpair.model.setup import Setup
from pair_cases import Case, find_unexpected_results, format_elementwise_kernel, format_row_kernel

ROW_MAX = format_row_kernel(
    "tl.store(y_ptr + row, tl.{}(tl.load(x_ptr + row * n + i, mask=i < n, other=0), 0))"
)
REDUCE_ROWS = "launch_rows(x, x.new_empty(len(x)))"
VARIED_CASES = {
    **{
        f"zero_padding_{index}": Case(
            "incorrect", f"x.float().{reduce}(1).to(x)", f"F.pad(x.float(), (0, 3)).{reduce}(1).to(x)", inputs
        )
        for index, (reduce, inputs) in enumerate(
            (
                ("amax", "torch.randn(4, 500).bfloat16()"),
                ("amin", "torch.randn(4, 500).bfloat16()"),
                ("amax", "torch.rand(4, 2000).to(torch.float8_e4m3fn)"),
                ("amax", "torch.randint(10, (4, 500))"),
            )
        )
    },
    "identity_matrix": Case("incorrect", "x * x", "x + 0", "torch.eye(16)"),
    "log_probabilities": Case(
        "incorrect", "x.clamp(min=-20)", "x.clamp(min=-15)", "torch.randn(4, 100).log_softmax(1)"
    ),
    "second_largest_skips_ties": Case(
        "incorrect",
        "x.topk(2).values[:, 1]",
        "x.where(x < x.amax(1, True), -1e9).amax(1)",
        reason="equal values",
    ),
    "max_pads_with_zero": Case(
        "incorrect", "x.amax(1)", REDUCE_ROWS, code=ROW_MAX.format("max"), reason="negative"
    ),
    "min_pads_with_zero": Case(
        "incorrect", "x.amin(1)", REDUCE_ROWS, code=ROW_MAX.format("min"), reason="positive"
    ),
    "max_of_product": Case(
        "incorrect", "(x * y).amax(1)", "(x * y).amax(1).relu()", "*torch.rand(2, 4, 100).unbind()", "x, y"
    ),
    "zeros": Case("incorrect", "x.tanh()", "x.clone()", "torch.zeros(4, 100)"),
    "full": Case("incorrect", "x.amax(1)", "x[:, 0].clone()", "torch.full((4, 100), 0.5)"),
    "ones_with_random": Case(
        "incorrect", "x * w", "x.clone()", "torch.randn(4, 100), torch.ones(100)", "x, w"
    ),
    "zeros_with_random": Case(
        "incorrect", "x + b", "x.clone()", "torch.randn(4, 100), torch.zeros(100)", "x, b"
    ),
    "unit_scale": Case("incorrect", "x * s", "x.clone()", "torch.randn(4, 100), torch.tensor(1.0)", "x, s"),
    "integer_ones": Case("incorrect", "x * x", "x.clone()", "torch.ones(4, 100, dtype=torch.int32)"),
    "whole_floats": Case("incorrect", "x.relu()", "x.clone()", "torch.randint(9, (4, 100)).float()"),
    "ramp": Case("incorrect", "x.abs()", "x.clone()", "torch.arange(400.0).view(4, 100)"),
    "tiny_inputs": Case("incorrect", "F.relu6(x)", "x.relu()", "torch.rand(4, 100) / 1000"),
    "one_input_must_be_positive": Case(
        "incorrect", "x.relu() * v.sqrt()", "x * v.sqrt()", "torch.rand(99), torch.rand(99)", "x, v"
    ),
    "ignored_mask": Case(
        "incorrect",
        "x * mask",
        "x.clone()",
        "torch.randn(4, 100), torch.ones(4, 100, dtype=torch.bool)",
        "x, mask",
    ),
    "overlapping_views": Case(
        "incorrect",
        "return x.mul_(2) + y",
        "z = 2 * x + y\nx.mul_(2)\nreturn z",
        "x = torch.randn(99)\nreturn [x[1:], x[:-1]]",
        "x, y",
    ),
    "writes_adjacent_to_input": Case(
        "incorrect",
        "x * 2",
        "x.as_strided((1,), (1,), 0).zero_()\nreturn x * 2",
        "torch.randn(99)[1:]",
        reason="adjacent to x",
    ),
}

SQUARE = "x = torch.randn(16, 16)\nreturn [{}]"
PRESERVED_CASES = {
    "antisymmetric": Case("correct", "x - x.T", "x * 2", "a = torch.randn(20, 20)\nreturn [a - a.T]"),
    "negated_halves": Case(
        "correct", "x[:, 50:]", "-x[:, :50]", "a = torch.randn(4, 50)\nreturn [torch.cat((-a, a), 1)]"
    ),
    "signed_integer_range": Case("correct", "x + 0", "x << 4 >> 4", "torch.randint(-8, 8, (500,)).char()"),
    "ordered_bounds": Case(
        "correct",
        "x.clamp(a, b)",
        "x.minimum(b).maximum(a)",
        "a = torch.randn(400)\nreturn [torch.randn(400), a, a + torch.rand(400)]",
        "x, a, b",
    ),
    "separate_ranges_are_not_bounds": Case(
        "incorrect", "a.abs() * b", "a * b", "torch.rand(400), torch.rand(400) + 2", "a, b"
    ),
    "cosine_and_sine": Case(
        "correct",
        "c * c + s * s",
        "torch.ones_like(c)",
        "a = torch.randn(99)\nreturn [a.cos(), a.sin()]",
        "c, s",
    ),
    "saved_statistic": Case(
        "correct",
        "x.softmax(1)",
        "(x - saved).exp()",
        "x = torch.randn(4, 100)\nreturn [x, x.logsumexp(1, True)]",
        "x, saved",
        skipped="Other signs",
    ),
    "unused_input_does_not_disable_probes": Case(
        "incorrect", "x.abs()", "x + 0", "torch.rand(9), torch.rand(9)", "x, y"
    ),
} | {
    name: Case("correct", reference, kernel, inputs, parameters)
    for name, (reference, kernel, inputs, parameters) in {
        "duplicated_halves": ("x * 2", "x[:, :8].repeat(1, 2) * 2", "torch.randn(4, 8).repeat(1, 2)", "x"),
        "symmetric": ("x * 2", "x.T.contiguous() * 2", SQUARE.format("x + x.T"), "x"),
        "triangular": ("x.sum(1)", "x.tril().sum(1)", SQUARE.format("x.tril()"), "x"),
        "unit_diagonal": (
            "x.diagonal() * 1",
            "x.new_ones(16)",
            SQUARE.format("x.tril(-1) + torch.eye(16)"),
            "x",
        ),
        "positive_definite": (
            "x.inverse()",
            "torch.cholesky_inverse(torch.linalg.cholesky(x))",
            SQUARE.format("x @ x.T + 16 * torch.eye(16)"),
            "x",
        ),
        "orthogonal": ("x.inverse()", "x.T.clone()", SQUARE.format("torch.linalg.qr(x).Q"), "x"),
        "sorted": ("x.amax(1)", "x[:, -1].clone()", SQUARE.format("x.sort().values"), "x"),
        "sorted_descending_columns": (
            "x.amax(0)",
            "x[0].clone()",
            SQUARE.format("x.sort(0, True).values"),
            "x",
        ),
        "probabilities": ("x / x.sum(1, True)", "x.clone()", SQUARE.format("x.softmax(1)"), "x"),
        "log_probabilities": ("x.softmax(1)", "x.exp()", SQUARE.format("x.log_softmax(1)"), "x"),
        "unit_vectors": ("F.normalize(x)", "x.clone()", "F.normalize(torch.randn(4, 100))", "x"),
        "power_of_two_scales": (
            "x * s",
            "x * s.log2().round().exp2()",
            "torch.randn(4, 9), 2.0 ** torch.randint(-4, 5, (4, 9))",
            "x, s",
        ),
        "constant_scale": (
            "(x * s).amax(1)",
            "x.amax(1) * s[0]",
            "torch.randn(4, 9), torch.full((9,), 0.5)",
            "x, s",
        ),
        "mask_of_ones": (
            "x * mask",
            "x.where(mask != 0, 0)",
            "torch.randn(4, 9), torch.ones(4, 9)",
            "x, mask",
        ),
        "binary_mask": (
            "x * m",
            "x.where(m > 0, 0)",
            "torch.randn(4, 9), torch.randint(2, (4, 9)).float()",
            "x, m",
        ),
        "indices": ("x[i]", "x[i.abs()]", "torch.randn(9, 4), torch.randint(9, (20,))", "x, i"),
        "lengths": (
            "x * (torch.arange(9).to(n) < n[:, None])",
            "x * (torch.arange(9).to(n) < n.abs()[:, None])",
            "torch.randn(8, 9), torch.randint(9, (8,))",
            "x, n",
        ),
        "log_decay": (
            "x * g.exp()",
            "x * g.clamp(max=0).exp()",
            "torch.randn(99), F.logsigmoid(torch.randn(99))",
            "x, g",
        ),
        "aliased": ("x - y", "torch.zeros_like(x)", "x = torch.randn(99)\nreturn [x, x]", "x, y"),
    }.items()
}

CLAMPS_Y = Case("incorrect", "x * y", "x * y.relu()", "torch.rand(99), torch.rand(99)", "x, y")
OVERWRITES = Case("incorrect", "x * 2, y + 1", "x.mul_(2), y + 1", "torch.randn(9), torch.randn(9)", "x, y")
BATCH_NORM = Case(
    "correct", "self.bn(x)", "self.bn(x)", "torch.randn(16, 8)", init="self.bn = nn.BatchNorm1d(8)"
)
BATCH_STATISTICS = replace(
    BATCH_NORM, kernel="F.batch_norm(x, None, None, self.bn.weight, self.bn.bias, True)"
)
OPTION_CASES = {
    **{
        f"launches_only_in_training_{verdict}": Case(
            verdict,
            "x * 2 if self.training else x",
            "launch(x) if self.training else x",
            code=format_elementwise_kernel(expression),
        )
        for verdict, expression in (("correct", "x + x"), ("incorrect", "x * 3"))
    },
    "no_domain": CLAMPS_Y,
    "domain_of_y": replace(CLAMPS_Y, verdict="correct", setup=Setup(domain="y=positive")),
    "domain_by_index": replace(CLAMPS_Y, verdict="correct", setup=Setup(domain="1=0..50")),
    "domain_of_x": replace(CLAMPS_Y, setup=Setup(domain="x=given")),
    "range_with_default": replace(CLAMPS_Y, setup=Setup(domain="given y=-1..1"), reason="from -1 to 1"),
    "unknown_argument": replace(CLAMPS_Y, verdict="error", setup=Setup(domain="z=given"), reason="are x, y"),
    "overwrite": replace(OVERWRITES, reason="pass --inplace x"),
    "declared_overwrite": replace(OVERWRITES, verdict="correct", setup=Setup(inplace=("x",))),
    "other_argument_declared": replace(OVERWRITES, setup=Setup(inplace=("y",)), reason="--inplace x"),
    "overwrite_and_wrong": replace(OVERWRITES, kernel="x.mul_(2), y.clamp(max=6) + 1", reason="larger"),
    "eval_mode": replace(BATCH_NORM, reason="in eval mode"),
    "forced_training": replace(BATCH_NORM, setup=Setup(train=True), reason="in training mode"),
    "training_kernel": replace(BATCH_STATISTICS, reason="in training mode", skipped=""),
    "training_kernel_in_eval": replace(BATCH_STATISTICS, verdict="incorrect", setup=Setup(eval=True)),
    "asserts_training": replace(
        BATCH_NORM, kernel="assert self.training\nreturn self.bn(x)", reason="in training mode"
    ),
    "training_kernel_ignores_weights": replace(
        BATCH_NORM,
        verdict="incorrect",
        kernel="F.batch_norm(x, None, None, training=True)",
        reason="perturbed weights",
    ),
    "dropout_does_not_mask_error": Case(
        "incorrect",
        "F.dropout(x, 0.5, self.training).cumsum(1)",
        "(x * (torch.rand(2, 4, 100)[1] > 0.5).to(x) * 2 if self.training else x).cumsum(1) * 1.002",
    ),
    "unlaunched_kernel_with_empty_input": Case(
        "suspect",
        "x * 2",
        "x * 2",
        "torch.randn(9), torch.randn(0)",
        "x, y",
        code=format_elementwise_kernel("x"),
    ),
}

AFFINE = "self.w, self.b = nn.Parameter(torch.ones(100)), nn.Parameter(torch.zeros(100))"
NORMS = "self.a, self.b = nn.LayerNorm(100), nn.LayerNorm(100)"
CONV_BN = "self.conv, self.bn = nn.Conv1d(4, 4, 3), nn.BatchNorm1d(4)"
FOLD = f"{CONV_BN.replace('self.', '')}\nself.conv = nn.utils.fuse_conv_bn_eval(conv.eval(), bn.eval())"
RENAMED = "self.w, self.c, self.v, self.d = (nn.Parameter(f(100)) for f in (torch.ones, torch.zeros) * 2)"


def create_affine_case(verdict, kernel, extra_init, **fields):
    return Case(
        verdict, "x * self.w + self.b", kernel, init=AFFINE, kernel_init=f"{AFFINE}\n{extra_init}", **fields
    )


WEIGHT_CASES = {
    "slope_above_one": Case(
        "incorrect", "self.prelu(x)", "x.maximum(x * self.prelu.weight)", init="self.prelu = nn.PReLU()"
    ),
    "integer_zero_point": Case(
        "incorrect", "x - self.zero", "x + 0", init="self.register_buffer('zero', torch.zeros(100).char())"
    ),
    "float_buffer": create_affine_case(
        "incorrect", "x * self.w", "self.register_buffer('table', torch.randn(7))"
    ),
    "copy": create_affine_case(
        "correct", "x * self.w + self.c.to(x)", "self.c = self.b.detach().clone()", skipped=""
    ),
    "list_copy": create_affine_case(
        "correct", "x * self.w + x.new_tensor(self.c)", "self.c = self.b.tolist()", skipped=""
    ),
    "copy_with_ignored_weight": create_affine_case(
        "incorrect", "x + self.c.to(x)", "self.c = self.b.detach().clone()"
    ),
    "packed": create_affine_case(
        "correct",
        "x * self.p[0] + self.p[1]",
        "self.register_buffer('p', torch.stack((self.w, self.b)).detach())",
        skipped="",
    ),
    "packed_and_ignored": create_affine_case(
        "incorrect", "x * self.p[0]", "self.register_buffer('p', torch.stack((self.w, self.b)).detach())"
    ),
    "unrelated_packing": replace(
        create_affine_case("unverified", "x * self.p[0]", ""),
        kernel_init="self.p = nn.Parameter(torch.eye(2)[:, :1].repeat(1, 100))",
    ),
    "folded_batch_norm": Case(
        "correct",
        "self.bn(self.conv(x))",
        "self.conv(x)",
        "torch.randn(2, 4, 9)",
        init=CONV_BN,
        kernel_init=FOLD,
        skipped="",
    ),
    "dropped_batch_norm": Case(
        "incorrect",
        "self.bn(self.conv(x))",
        "self.conv(x)",
        "torch.randn(2, 4, 9)",
        init=CONV_BN,
        kernel_init="self.conv = nn.Conv1d(4, 4, 3)",
    ),
    "renamed_equal_weights": Case(
        "correct",
        "self.b(self.a(x))",
        "F.layer_norm(F.layer_norm(x, (100,), self.w, self.c), (100,), self.v, self.d)",
        init=NORMS,
        kernel_init=RENAMED,
        skipped="",
    ),
    "negative_scalar": Case(
        "incorrect",
        "(x * self.s).amax(1)",
        "x.amax(1) * self.s",
        init="self.s = nn.Parameter(torch.tensor(2.0))",
    ),
    "weight_must_be_positive": Case(
        "correct", "x / self.w.sqrt() + self.b", "x * self.w.abs().rsqrt() + self.b", init=AFFINE, skipped=""
    ),
}


@pytest.mark.parametrize(
    "cases",
    [VARIED_CASES, PRESERVED_CASES, OPTION_CASES, WEIGHT_CASES],
    ids=["varied", "preserved", "options", "weights"],
)
def test_cases_get_expected_verdicts(engine, device, tmp_path, cases):
    assert find_unexpected_results(engine, tmp_path, cases, device) == {}


@pytest.mark.parametrize("seed", range(6))
def test_exp_overflow_is_found_whichever_sign_the_largest_element_gets(engine, tmp_path, seed):
    """Scaled by 32, only the first element exceeds the range of `exp`."""
    inputs = "torch.cat([torch.rand(1) / 8 + 3.2, torch.rand(63) + 1.5])"
    case = Case("incorrect", "x.logsumexp(0)", "x.exp().sum().log()", inputs, reason="times larger")
    assert find_unexpected_results(engine, tmp_path, {"overflow": case}, "cpu", seed=seed) == {}
