"""Tests that each output's tolerance follows its precision, and that any valid output is accepted."""

import pytest

from pair_cases import Case, find_unexpected_results, format_elementwise_kernel, format_row_kernel

BF16 = "torch.randn(8, 125).bfloat16()"
E4M3 = "(torch.randn(8, 125) * 4).to(torch.float8_e4m3fn)"
CAST_KERNEL = format_elementwise_kernel("{}").replace("empty_like(x)", "empty_like(x, dtype={})")
FP8_MATMUL = """
@triton.jit
def matmul_kernel(a_ptr, b_ptr, c_ptr):
    m, k = tl.arange(0, 64), tl.arange(0, 128)
    a, b = tl.load(a_ptr + m[:, None] * 128 + k), tl.load(b_ptr + m * 128 + k[:, None])
    tl.store(c_ptr + m[:, None] * 64 + m, tl.dot(a, b) * {})

def multiply(a, b):
    c = a.new_empty((64, 64), dtype=torch.float32)
    matmul_kernel[(1,)](a, b, c)
    return c
"""


def create_cast_case(verdict, reference, expression, dtype, inputs, **fields):
    return Case(verdict, reference, "launch(x)", inputs, code=CAST_KERNEL.format(expression, dtype), **fields)


def create_fp8_matmul_case(verdict, factor):
    inputs = "*(torch.randn(64, 128).to(torch.float8_e4m3fn) for _ in range(2))"
    return Case(
        verdict, "a.float() @ b.float().T", "multiply(a, b)", inputs, "a, b", code=FP8_MATMUL.format(factor)
    )


def create_logsumexp_case(verdict, exponent, **fields):
    body = f"""
        x = tl.load(x_ptr + row * n + i, i < n, -float('inf'))
        maximum = tl.max(x)
        tl.store(y_ptr + row, maximum + tl.log(tl.sum(tl.exp({exponent}))))
    """
    kernel = "launch_rows(x, x.new_empty(len(x)))"
    return Case(
        verdict, "x.logsumexp(1)", kernel, "torch.rand(8, 300)", code=format_row_kernel(body), **fields
    )


PRECISION_CASES = {
    "hidden_downcast": create_logsumexp_case(
        "incorrect", "x.to(tl.float16).to(tl.float32) - maximum", reason="intermediate value to float16"
    ),
    "harmless_downcast": create_logsumexp_case(
        "correct", "x - maximum + (i.to(tl.float32).to(tl.float16) - i.to(tl.float32))"
    ),
    "saturating_downcast": Case(
        "incorrect",
        "x.softmax(1)",
        "launch_rows(x, torch.empty_like(x))",
        code=format_row_kernel(
            """
            x = tl.load(x_ptr + row * n + i, i < n, -float('inf'))
            e = tl.exp(x - tl.max(x.to(tl.float8e4nv).to(tl.float32)))
            tl.store(y_ptr + row * n + i, e / tl.sum(e), i < n)
            """
        ),
        reason="512 times larger",
    ),
    "downcast_as_in_reference": create_cast_case(
        "correct",
        "x.half().float().exp()",
        "tl.exp(x.to(tl.float16).to(tl.float32))",
        "x.dtype",
        "torch.randn(999)",
    ),
    "bf16_gain": create_cast_case(
        "incorrect", "F.silu(x)", "x * tl.sigmoid(x.to(tl.float32)) * 1.02", "x.dtype", BF16
    ),
    "bf16_silu": create_cast_case(
        "correct", "F.silu(x)", "x * tl.sigmoid(x.to(tl.float32))", "x.dtype", BF16
    ),
    "bf16_relu6": create_cast_case(
        "incorrect", "F.relu6(x)", "tl.clamp(x.to(tl.float32), 0, 6.2)", "x.dtype", BF16
    ),
    "bf16_input_gain": create_cast_case(
        "incorrect", "x.float() * 3", "x.to(tl.float32) * 3.01", "torch.float32", BF16
    ),
    "bf16_input_kept_in_bf16": create_cast_case(
        "correct", "x.float() ** 2 + 1", "(x * x).to(tl.float32) + 1", "torch.float32", BF16
    ),
    "float64_output_in_float32": create_cast_case(
        "incorrect", "x / 3", "x.to(tl.float32) / 3", "x.dtype", "torch.randn(99).double()"
    ),
    "second_output_is_float32": Case(
        "incorrect", "x * 2, y * 2", "x * 2, y * 2.01", f"{BF16}, torch.randn(99)", "x, y"
    ),
    "fp8_input": create_cast_case(
        "correct", "x.float() * 0.3", "x.to(tl.float32) * 0.3", "torch.float32", E4M3
    ),
    "fp8_input_clamped": create_cast_case(
        "incorrect", "x.float()", "tl.minimum(x.to(tl.float32), 99.0)", "torch.float32", E4M3
    ),
    **{
        f"fp8_output_{index}": create_cast_case(
            verdict,
            "(x / 0.07).clamp(-448, 448).to(torch.float8_e4m3fn)",
            expression,
            "torch.float8_e4m3fn",
            "torch.randn(8, 125)",
        )
        for index, (verdict, expression) in enumerate(
            (
                ("correct", "x * (1 / 0.07)"),
                ("incorrect", "-x / 0.07"),
                ("incorrect", "x / 0.069"),
                ("incorrect", "(x / 0.07).to(tl.float8e5).to(tl.float32)"),
            )
        )
    },
    "e5m2_output": create_cast_case(
        "correct", "(x * 3).to(torch.float8_e5m2)", "x * 3", "torch.float8_e5m2", BF16
    ),
    "fp8_matmul": create_fp8_matmul_case("correct", 1.0),
    "fp8_matmul_gain": create_fp8_matmul_case("incorrect", 1.02),
    "fp4_output": Case(
        "correct",
        "(x * 0.9).clamp(0, 7).to(torch.uint8).view(torch.float4_e2m1fn_x2)",
        """
        y = torch.empty(x.shape, dtype=torch.float4_e2m1fn_x2, device=x.device)
        y.view(torch.uint8).copy_((x * 0.9).clamp(0, 7))
        return y
        """,
    ),
    "bf16_row_sum": Case(
        "correct",
        "x.sum(1)",
        "launch_rows(x, x.new_empty(len(x)))",
        "torch.randn(8, 16).bfloat16()",
        code=format_row_kernel("tl.store(y_ptr + row, tl.sum(tl.load(x_ptr + row * n + i), 0))"),
    ),
    "bf16_statistic_of_wrong_row": Case(
        "incorrect",
        "x * x.float().square().mean(1, True).rsqrt().to(x)",
        "x * x[:1].float().square().mean(1, True).rsqrt().to(x)",
        "torch.rand(4, 32768).bfloat16()",
        reason="unequal magnitude",
    ),
    "bf16_small_values_flushed": Case(
        "incorrect", "x * 3", "(x * 3).where(x.abs() > 0.004, 0)", BF16, reason="times smaller"
    ),
    "bf16_expm1_from_exp": Case("correct", "x.tanh().expm1()", "(x.tanh().float().exp() - 1).to(x)", BF16),
    "truncates_instead_of_rounding": Case("incorrect", "(x * 9).round().int()", "(x * 9).int()"),
    "truncation_at_the_maximum": Case(
        "correct",
        "(x / (x.abs().amax(1, True) / 127)).to(torch.int8)",
        "(x * (127 / x.abs().amax(1, True))).to(torch.int8)",
        "torch.randn(64, 100)",
    ),
    "rounded_codes_off_by_one": Case(
        "incorrect", "(x * 9).round().int()", "(x * 9).round().int() - (x > 2).int()"
    ),
    "clamps_codes_too_early": Case(
        "incorrect", "(x * 9).round().clamp(-127, 127).char()", "(x * 9).round().clamp(-127, 126).char()"
    ),
}

TIES = "torch.randint(4, (16, 32)).float()"
LAST_FIRST = "(31 - x.flip(1).sort(dim=1, descending=True, stable=True).indices)"
TIE_CASES = {
    "argmax_last": Case("correct", "x.argmax(1)", f"{LAST_FIRST}[:, 0]", TIES),
    "argmax_second_largest": Case(
        "incorrect", "x.argmax(1)", "x.where(x < x.amax(1, True), -9999).argmax(1)", TIES
    ),
    "argmax_out_of_range": Case("incorrect", "x.argmax(1)", "x.argmax(1) - 32", TIES),
    "sort": Case("correct", "x.sort(1, True)", f"x.sort(1, True).values, {LAST_FIRST}", TIES),
    "stable_sort": Case("incorrect", "x.argsort(dim=1, descending=True, stable=True)", LAST_FIRST, TIES),
    "argsort_slice": Case("correct", "x.argsort(1, True)[:, :3].int()", f"{LAST_FIRST}[:, :3].int()", TIES),
    "unsorted_topk": Case("correct", "x.topk(3, sorted=False)", "[each.flip(1) for each in x.topk(3)]"),
    "sorted_topk_reversed": Case("incorrect", "x.topk(3)", "[each.flip(1) for each in x.topk(3)]"),
    "payload": Case(
        "correct",
        "i = x.topk(3).indices\nreturn i, y.gather(1, i)",
        f"i = {LAST_FIRST}[:, :3]\nreturn i, y.gather(1, i)",
        f"{TIES}, torch.randn(16, 32)",
        "x, y",
    ),
    "inconsistent_payload": Case(
        "incorrect",
        "i = x.topk(3).indices\nreturn i, y.gather(1, i)",
        f"return {LAST_FIRST}[:, :3], y.gather(1, x.topk(3).indices)",
        f"{TIES}, torch.randn(16, 32)",
        "x, y",
    ),
    "hidden_index": Case(
        "correct",
        "y.gather(1, x.argmax(1, True))",
        f"y.gather(1, {LAST_FIRST}[:, :1])",
        f"{TIES}, torch.randn(16, 32)",
        "x, y",
    ),
    "max_pool_last": Case(
        "correct",
        "F.max_pool1d(x, 4, 2, return_indices=True)",
        "y, i = F.max_pool1d(x.flip(1), 4, 2, return_indices=True)\nreturn y.flip(1), 31 - i.flip(1)",
        TIES,
    ),
    "max_pool_index_outside_window": Case(
        "incorrect",
        "F.max_pool1d(x, 4, 2, return_indices=True)",
        "y = F.max_pool1d(x, 4, 2)\nreturn y, (x[:, None] == y[..., None]).int().argmax(2)",
        TIES,
    ),
    "cummax_first": Case(
        "correct",
        "x.cummax(1)",
        "y = x.cummax(1).values\nreturn y, (x[:, None] == y[..., None]).int().argmax(2)",
        TIES,
    ),
    "cummax_later_index": Case(
        "incorrect",
        "x.cummax(1)",
        "y = x.cummax(1).values\nreturn y, 31 - (x.flip(1)[:, None] == y[..., None]).int().argmax(2)",
        TIES,
    ),
    "mask": Case(
        "correct",
        "torch.zeros_like(x).scatter(1, x.topk(3).indices, 1)",
        f"torch.zeros_like(x).scatter(1, {LAST_FIRST}[:, :3], 1)",
        TIES,
    ),
    "mask_keeps_all_ties": Case(
        "incorrect",
        "torch.zeros_like(x).scatter(1, x.topk(3).indices, 1)",
        "(x >= x.topk(3).values[:, 2:]).float()",
        TIES,
    ),
}

DROPOUT = "F.dropout(x, 0.25, True)"
RANDOM_INPUT = "torch.randn(16, 128)"
RANDOM_CASES = {
    name: Case(verdict, reference, kernel, inputs, reason=reason)
    for name, (verdict, reference, kernel, inputs, reason) in {
        "other_stream": (
            "correct",
            DROPOUT,
            "x * (torch.rand(2, *x.shape)[1] > 0.25).to(x) / 0.75",
            RANDOM_INPUT,
            "distribution",
        ),
        "scale_off_by_1_percent": (
            "incorrect",
            DROPOUT,
            "x * (torch.rand(2, *x.shape)[1] > 0.25).to(x) / 0.7575",
            RANDOM_INPUT,
            "",
        ),
        "other_probability": (
            "incorrect",
            DROPOUT,
            "x * (torch.rand(2, *x.shape)[1] > 0.3).to(x) / 0.75",
            RANDOM_INPUT,
            "",
        ),
        "rows_share_a_mask": (
            "incorrect",
            DROPOUT,
            "x * (torch.rand(128) > 0.25).to(x) / 0.75",
            RANDOM_INPUT,
            "",
        ),
        "fixed_mask": (
            "incorrect",
            DROPOUT,
            "x * (torch.arange(128) % 4 > 0).to(x) / 0.75",
            RANDOM_INPUT,
            "every call",
        ),
        "wrong_for_large_values": (
            "incorrect",
            DROPOUT,
            "x.clamp(max=6) * (torch.rand(2, *x.shape)[1] > 0.25).to(x) / 0.75",
            RANDOM_INPUT,
            "larger",
        ),
        "same_stream_slight_error": (
            "incorrect",
            "x + torch.randn_like(x)",
            "x + torch.randn_like(x) * 1.001",
            RANDOM_INPUT,
            "",
        ),
        "normal_noise": ("correct", "x + torch.randn_like(x)", "x - torch.randn_like(x)", RANDOM_INPUT, ""),
        "uniform_for_normal_noise": (
            "incorrect",
            "x + torch.randn_like(x)",
            "x + (torch.rand_like(x) - 0.5) * 12**0.5",
            RANDOM_INPUT,
            "",
        ),
        "scalar_output": (
            "unverified",
            f"{DROPOUT}.sum()",
            "(x * (torch.rand(2, *x.shape)[1] > 0.25).to(x)).sum() / 0.75",
            RANDOM_INPUT,
            "too few",
        ),
    }.items()
}


@pytest.mark.parametrize(
    "cases", [PRECISION_CASES, TIE_CASES, RANDOM_CASES], ids=["precision", "ties", "random"]
)
def test_cases_get_expected_verdicts(engine, device, tmp_path, cases):
    assert find_unexpected_results(engine, tmp_path, cases, device) == {}
