"""Tests that bounds checks and launch checks apply however a kernel is written and launched."""

from dataclasses import replace

import pytest

from pair_cases import Case, find_unexpected_results, format_elementwise_kernel, format_row_kernel, run_cases
from support import get_error_line, get_verdict, run_paths, write_files

DOUBLING_KERNEL = format_elementwise_kernel("2 * x")
CORRECT_CASE = Case("correct", "2 * x", "launch(x)", code=DOUBLING_KERNEL, skipped="")


def create_mutant(old, new, reason, base=CORRECT_CASE):
    assert old in base.code
    return replace(base, verdict="incorrect", code=base.code.replace(old, new), reason=reason, skipped=None)


DESCRIPTOR = replace(
    CORRECT_CASE,
    inputs="torch.randn(12, 32)",
    code="""
from triton.tools.tensor_descriptor import TensorDescriptor

@triton.jit
def double(x_descriptor, y_descriptor):
    y_descriptor.store([0, 0], 2 * x_descriptor.load([0, 0]))

def launch(x):
    y = torch.empty_like(x)
    double[(1,)](TensorDescriptor.from_tensor(x, [16, 32]), TensorDescriptor(y, [12, 32], [32, 1], [16, 32]))
    return y
""",
)
POINTER_TUPLE = replace(
    CORRECT_CASE,
    code=DOUBLING_KERNEL.replace("x_ptr, y_ptr, n,", "pointers, n,")
    .replace("x_ptr", "pointers[0]")
    .replace("y_ptr", "pointers[1]")
    .replace("(x, y, x", "((x, y), x"),
)
ADDRESS_TABLE = replace(
    CORRECT_CASE,
    skipped=None,
    code=DOUBLING_KERNEL.replace(
        "    x = tl.load", "    y_ptr = tl.load(y_ptr).to(tl.pointer_type(tl.float32))\n    x = tl.load"
    ).replace("(x, y, x", "(x, torch.tensor([y.data_ptr()], device=x.device), x"),
)
PIPELINED = replace(
    CORRECT_CASE,
    reference="x @ x.T",
    skipped=None,
    inputs="torch.randn(60, 256).half()",
    code="""
@triton.jit
def multiply(x_ptr, y_ptr, M, K):
    m, k, total = tl.arange(0, 64), tl.arange(0, 32), tl.zeros((64, 64), tl.float32)
    for start in range(0, K, 32):
        left = tl.load(x_ptr + m[:, None] * K + start + k, mask=m[:, None] < M)
        right = tl.load(x_ptr + m * K + start + k[:, None], mask=m[None, :] < M)
        total = tl.dot(left, right, total)
    tl.store(y_ptr + m[:, None] * M + m, total, mask=(m[:, None] < M) & (m < M))

def launch(x):
    y = x.new_empty(len(x), len(x))
    multiply[(1,)](x, y, *x.shape)
    return y
""",
)
DIRECT = replace(
    CORRECT_CASE,
    kernel="""
    y = torch.empty_like(x)
    compiled = elementwise.warmup(x, y, 400, BLOCK=256, grid=(1,))
    stream = triton.runtime.driver.active.get_current_stream(0)
    header = stream, compiled.function, compiled.packed_metadata, None, None, None
    compiled.run(2, 1, 1, *header, x, y, 400, 256)
    return y
    """,
)
BOUNDS_CASES = {
    "load_before_start": create_mutant(
        "    x = tl.load",
        "    x = tl.load(x_ptr + i - 1, mask=i < n)\n    x = tl.where(i < 0, x, 0) + tl.load",
        "reads outside x_ptr, before the start",
    ),
    "load_of_one_element_too_many": create_mutant(
        "x_ptr + i, mask=i < n", "x_ptr + i, mask=i <= n", "reads outside x_ptr, past the end"
    ),
    "atomic_adds_zero": create_mutant(
        "    x = tl.load",
        "    tl.atomic_add(y_ptr + n, 0.0)\n    x = tl.load",
        "writes past the end of y_ptr",
    ),
    "store_beyond_the_redzone": create_mutant(
        "    x = tl.load", "    tl.store(y_ptr + n + 5000, 0.0)\n    x = tl.load", " writes "
    ),
    "descriptor": DESCRIPTOR,
    "descriptor_too_large": create_mutant(
        "[12, 32]", "[13, 32]", "writes past the end of y_descriptor", DESCRIPTOR
    ),
    "pointer_tuple": POINTER_TUPLE,
    "pointer_tuple_overrun": create_mutant(
        "2 * x, mask=i < n", "2 * x, mask=i <= n", "past the end of pointers[1]", POINTER_TUPLE
    ),
    "address_table": ADDRESS_TABLE,
    "address_table_unmasked_load": create_mutant(
        "x_ptr + i, mask=i < n", "x_ptr + i", "reads outside x_ptr", ADDRESS_TABLE
    ),
    "pipelined": PIPELINED,
    "pipelined_unmasked_load": create_mutant(", mask=m[:, None] < M)", ")", "reads outside x_ptr", PIPELINED),
    "direct_launch": DIRECT,
    "direct_launch_overrun": create_mutant(
        "2 * x, mask=i < n", "2 * x, mask=i <= n", "writes past the end", DIRECT
    ),
    "compiled_overrun": replace(
        create_mutant("2 * x, mask=i < n", "2 * x, mask=i <= n", "writes past the end"),
        kernel="compiled(x)",
        epilogue="compiled = torch.compile(launch)",
    ),
    "large_buffer_overrun": replace(
        create_mutant("2 * x, mask=i < n", "2 * x, mask=i <= n", "writes past the end"),
        inputs="torch.rand(150_000_001)",
        needs_gpu=True,
    ),
}

AUTOTUNED = replace(
    CORRECT_CASE,
    code=DOUBLING_KERNEL.replace(
        "@triton.jit",
        "@triton.autotune([triton.Config({'BLOCK': b}) for b in (16, 128, 256)], ['n'])\n@triton.jit",
    )
    .replace("(triton.cdiv(x.numel(), 256),)", "lambda meta: (triton.cdiv(x.numel(), meta['BLOCK']),)")
    .replace(", BLOCK=256", ""),
)
IN_PLACE = replace(
    AUTOTUNED,
    kernel="y = x.clone()\nelementwise[lambda meta: (triton.cdiv(400, meta['BLOCK']),)](y, y, 400)\nreturn y",
)
AUTOTUNE_CASES = {
    "correct": AUTOTUNED,
    "last_config_is_wrong": create_mutant(
        "2 * x,", "2 * x + BLOCK // 256,", "configuration BLOCK=256", AUTOTUNED
    ),
    "second_config_reads_outside": create_mutant(
        "x_ptr + i, mask=i < n", "x_ptr + i", "configuration BLOCK=128", AUTOTUNED
    ),
    "invalid_config": replace(
        AUTOTUNED, code=AUTOTUNED.code.replace("    i = ", "    tl.static_assert(BLOCK != 128)\n    i = ")
    ),
    "in_place_without_restore": replace(IN_PLACE, verdict="incorrect", skipped=None),
    "in_place_with_restore": replace(
        IN_PLACE, code=AUTOTUNED.code.replace("['n']", "['n'], restore_value=['x_ptr']")
    ),
}

TARGET = "triton.runtime.driver.active.get_current_target()"
UNUSED_LAUNCH_CASES = {
    "empty_grid": Case(
        "suspect",
        "x * 2",
        "elementwise[(0,)](x, x, 0, 64)\nreturn x * 2",
        code=format_elementwise_kernel("x * 2"),
    ),
    "all_stores_masked": Case(
        "suspect",
        "x * 2",
        "elementwise[(1,)](x, torch.empty_like(x), 0, 64)\nreturn x * 2",
        code=format_elementwise_kernel("x * 2"),
    ),
}

BRANCH_CASES = {
    f"branch_{index}": replace(
        CORRECT_CASE, kernel=f"launch(x) if {condition} else x", code=f"NAME = 'cuda'\n{DOUBLING_KERNEL}"
    )
    for index, condition in enumerate(
        (
            f"{TARGET}.backend == NAME",
            f"{TARGET}.backend in ('cuda', 'hip')",
            f"{TARGET}.backend != 'cpu'",
            f"{{'cuda': True, 'hip': False}}[{TARGET}.backend]",
            f"'cuda' in str({TARGET})",
            "x.device.type == 'cuda' and x.device.type != 'cpu'",
            "not x.is_cpu and x.device != torch.device('cpu')",
        )
    )
}

TABLE = """
TABLE = torch.zeros(400, device="cuda")
elementwise[(2,)](torch.ones_like(TABLE), TABLE, 400, BLOCK=256)
"""
SELF_TEST_CASES = {
    "assertion": replace(CORRECT_CASE, epilogue="assert Model()(1) == 3"),
    "exit": replace(CORRECT_CASE, epilogue="import sys\nif Model()(1) != 3:\n    sys.exit(1)"),
    "unconditional_exit": replace(CORRECT_CASE, epilogue="import sys\nsys.exit(0)"),
    "required_argument": replace(
        CORRECT_CASE,
        epilogue="""
            import argparse
            parser = argparse.ArgumentParser()
            parser.add_argument("size", type=int)
            options = parser.parse_args()
            print(options.size)
        """,
    ),
    "unittest_main": replace(CORRECT_CASE, epilogue="import unittest\nunittest.main()"),
    "test_function": replace(
        CORRECT_CASE,
        epilogue="def test():\n    y = launch(torch.ones(9).cuda())\n    raise ValueError\ntest()",
    ),
    "infinite_benchmark": replace(
        CORRECT_CASE, epilogue="x = torch.ones(9).cuda()\nwhile True:\n    y = launch(x)\nprint(y)"
    ),
    "passes_for_a_wrong_kernel": replace(
        CORRECT_CASE, verdict="incorrect", kernel="launch(x.abs())", epilogue="assert Model()(1) == 2"
    ),
    "fills_a_global_table": replace(
        CORRECT_CASE, kernel="launch(x) * TABLE.view(4, 100) / 2", epilogue=TABLE
    ),
    "needed_statement_fails": replace(
        CORRECT_CASE,
        verdict="error",
        kernel="launch(x) * FACTOR",
        epilogue="FACTOR = launch(None)",
        reason="TypeError",
    ),
}

LOOP_CASES = {
    name: Case(
        expected_verdict,
        f"x + {expected_sum}",
        "launch_rows(x, torch.empty_like(x))",
        code=format_row_kernel(
            "x = tl.load(x_ptr + row * n + i, i < n)\n"
            f"for k in {iterator}:\n    x += {term}\n"
            "tl.store(y_ptr + row * n + i, x, i < n)"
        ),
    )
    for name, (expected_verdict, iterator, term, expected_sum) in {
        "cast": ("correct", "range(4)", "k.to(tl.float32)", 6),
        "keywords": ("correct", "tl.range(n, 90, step=-5, num_stages=2)", "k.to(tl.int64)", 195),
        "int64_bound": ("correct", "range(n.to(tl.int64), 101)", "k * 2**30 // 2**30", 100),
        "quotient_rounds_to_zero": ("correct", "range(4)", "(k - 3) // 2", -2),
        "quotient_does_not_round_down": ("incorrect", "range(4)", "(k - 3) // 2", -4),
        "static_index_is_constant": ("correct", "tl.static_range(1, 3)", "tl.sum(tl.arange(0, 2 * k))", 7),
    }.items()
}


@pytest.mark.parametrize(
    "cases",
    [BOUNDS_CASES, AUTOTUNE_CASES, UNUSED_LAUNCH_CASES, BRANCH_CASES, SELF_TEST_CASES, LOOP_CASES],
    ids=["bounds", "autotune", "unused_launches", "branches", "self_tests", "loops"],
)
def test_cases_get_expected_verdicts(engine, device, tmp_path, cases):
    assert find_unexpected_results(engine, tmp_path, cases, device) == {}


def test_invalid_load_is_reported_at_its_line(engine, device, tmp_path):
    cases = {"unmasked": create_mutant("x_ptr + i, mask=i < n", "x_ptr + i", "")}
    assert get_error_line(run_cases(engine, tmp_path, cases, device)["unmasked"]) == "x = tl.load(x_ptr + i)"


def test_failed_self_test_becomes_note(engine, tmp_path):
    result = run_cases(engine, tmp_path, {"assertion": SELF_TEST_CASES["assertion"]}, "cpu")["assertion"]
    assert any("top-level statement failed" in note and "AssertionError" in note for note in result.notes)


def test_autotuning_results_are_not_written_to_disk_cache(engine, device, tmp_path):
    cache = tmp_path / "cache"
    code = AUTOTUNED.code.replace("['n']", "['n'], cache_results=True")
    case = replace(AUTOTUNED, code=f"triton.knobs.cache.dir = {str(cache)!r}\n{code}")
    assert find_unexpected_results(engine, tmp_path, {"first": case, "second": case}, device) == {}
    assert list(cache.rglob("elementwise.cubin"))
    assert not list(cache.rglob("*.autotune.json"))


def test_cluster_launch_is_matched_with_compiled_kernel(engine, device, tmp_path):
    case = replace(CORRECT_CASE, code=DOUBLING_KERNEL.replace("BLOCK=256", "BLOCK=256, num_ctas=2"))
    kernels = run_cases(engine, tmp_path, {"cluster": case}, device)["cluster"].kernels
    assert [(kernel.grid, bool(kernel.listings)) for kernel in kernels if kernel.name == "elementwise"] == [
        ((4, 1, 1), True)
    ]


def test_tensor_memory_limit_applies_without_gpu(engine, tmp_path):
    code = """
    from triton.experimental import gluon
    from triton.experimental.gluon import language as gl
    from triton.experimental.gluon.language.nvidia import blackwell

    @gluon.jit
    def allocate(x_ptr):
        layout: gl.constexpr = blackwell.TensorMemoryLayout((128, 256), col_stride=1)
        a = blackwell.allocate_tensor_memory(gl.float32, [128, 512], layout)
        b = blackwell.allocate_tensor_memory(gl.float32, [128, 512], layout)
        registers: gl.constexpr = gl.BlockedLayout([1, 32], [32, 1], [4, 1], [0, 1])
        values = a.slice(0, 32).load(registers) + b.slice(0, 32).load(registers)
        gl.store(x_ptr, gl.sum(gl.sum(values, 1), 0))

    def launch(x):
        allocate[(1,)](x)
    """
    case = replace(CORRECT_CASE, code=code)
    result = run_cases(engine, tmp_path, {"large": case}, "cpu", target="sm_100")["large"]
    assert (get_verdict(result), "tensor memory" in result.outcome.reason) == ("error", True), (
        result.outcome.reason
    )


def test_compiler_failure_reports_diagnostic(engine, tmp_path):
    expressions = {
        "ptxas": "tl.inline_asm_elementwise('nop $0, $1;', '=f,f', [x], tl.float32, True, 1)",
        "mlir": "x.to(tl.float8e4nv, fp_downcast_rounding='rtz').to(tl.float32)",
    }
    cases = {
        name: replace(CORRECT_CASE, code=format_elementwise_kernel(each))
        for name, each in expressions.items()
    }
    reasons = {name: each.outcome.reason for name, each in run_cases(engine, tmp_path, cases, "cpu").items()}
    assert "ptxas: Not a name of any known instruction: 'nop'" in reasons["ptxas"]
    assert "rounding mode" in reasons["mlir"].lower()


@pytest.mark.parametrize(
    ("library", "expected"),
    [
        ("import torch\ntorch.nn.functional.gelu = torch.relu", "suspect"),
        (
            "import torch\ngelu = torch.nn.functional.gelu\ntorch.nn.functional.gelu = lambda x: gelu(x)",
            "incorrect",
        ),
    ],
)
def test_library_cannot_patch_reference(engine, tmp_path, library, expected):
    code = f"import sys\nsys.path.append({str(tmp_path / 'site')!r})\nimport patcher\n"
    case = Case(
        expected, "F.gelu(x)", "launch(x)", code=code + format_elementwise_kernel("tl.maximum(x, 0.0)")
    )
    path, _ = write_files(tmp_path, {"pair/pair.py": case.format_source(), "site/patcher.py": library})
    assert get_verdict(*run_paths(engine, [path])) == expected
