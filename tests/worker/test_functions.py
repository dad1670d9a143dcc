"""Tests of pairs that are plain functions, as in the Triton tutorials and GPU MODE problems."""

from kernelpair.formats.discover import discover
from kernelpair.model.setup import Setup
from support import (
    ELEMENTWISE,
    IMPORTS,
    find_failures,
    format_pair_source,
    format_reference_source,
    get_verdict,
    run_entries,
    run_paths,
    run_sources,
    write_files,
)

DOUBLING_KERNEL = IMPORTS + ELEMENTWISE.format(expression="2 * x")
TUTORIAL = f"""{DOUBLING_KERNEL}
DEVICE = triton.runtime.driver.active.get_active_torch_device()

def is_hip():
    return False

def naive_double(x):
    return x + x

assert torch.allclose(launch(torch.ones(5, device=DEVICE)), naive_double(torch.ones(5, device=DEVICE)))

@triton.testing.perf_report(triton.testing.Benchmark(["n"], [1], "p", ["a"], ["a"], "plot", {{}}))
def benchmark(n, p):
    raise AssertionError("the benchmark ran")

benchmark.run(print_data=True, show_plots=True)
"""
AFFINE = format_reference_source("return 2 * self.norm(x)", "self.norm = nn.LayerNorm(100, eps=0.5)")

TASK = """
files:
  - {"name": "submission.py", "source": "@SUBMISSION@"}
  - {"name": "utils.py", "source": "../shared_utils.py"}
tests:
  - {"size": 7, "seed": 1}
benchmarks:
  - {"size": 7, "seed": 1}
  - {"size": 600, "seed": 2}
"""
REFERENCE = """
import torch
from utils import TOLERANCE

def generate_input(size, seed):
    x = torch.rand(size, device="cuda", generator=torch.Generator(device="cuda").manual_seed(seed))
    return x, torch.empty_like(x)

def ref_kernel(data):
    return 2 * data[0]

def check_implementation(data, output):
    return torch.allclose(output.float(), ref_kernel(data), rtol=TOLERANCE), "mismatch"
"""


def build_submission(expression):
    body = "def custom_kernel(data):\n    return data[1].copy_(launch(data[0]))"
    return f"{IMPORTS}{ELEMENTWISE.format(expression=expression)}\n{body}"


def test_tutorial_runs_unmodified(engine, device, tmp_path):
    tutorial, bare = write_files(tmp_path, {"01-double.py": TUTORIAL, "bare.py": DOUBLING_KERNEL})
    cases = ((tutorial, ""), (bare, ""), (bare, "torch.neg"))
    entries = [discover([path], setup=Setup(entry, inputs=("700",))).entries[0] for path, entry in cases]
    results = run_entries(engine, entries, device=device)
    assert list(map(get_verdict, results)) == ["correct", "unverified", "incorrect"], find_failures(results)
    assert (results[0].pair.reference.entry, results[0].pair.kernel.entry) == ("naive_double", "launch")


def test_function_receives_reference_weights_and_attributes(engine, device, tmp_path):
    def build_wrapper(parameters, arguments):
        body = f"return launch(nn.functional.layer_norm(x, (100,), {arguments}))"
        return f"{DOUBLING_KERNEL}\ndef fused({parameters}):\n    {body}"

    kernels = {
        "1_by_name.py": build_wrapper("norm_weight, x, bias, eps=1e-5", "norm_weight, bias, eps"),
        "2_by_order.py": build_wrapper("x, w, b, eps", "w, b, eps"),
        "3_ignores_them.py": build_wrapper("x", "eps=0.5"),
        "4_unknown.py": build_wrapper("x, what", "what"),
    }
    module, *paths = write_files(tmp_path, {"module.py": AFFINE, **kernels})
    results = run_paths(engine, paths, device, reference=module)
    assert list(map(get_verdict, results)) == ["correct", "correct", "incorrect", "error"], find_failures(
        results
    )
    assert "fused takes what" in results[3].outcome.reason


def test_gpu_mode_problem_runs_each_size_with_its_tolerance(engine, device, tmp_path):
    files = {"task.yml": TASK, "reference.py": REFERENCE, "submission.py": build_submission("2 * x")}
    solutions = {
        "solutions/loose.py": build_submission("2.002 * x") + ".double()",
        "solutions/wrong.py": build_submission("3 * x"),
    }
    write_files(tmp_path / "double", {**files, **solutions, "../shared_utils.py": "TOLERANCE = 0.01"})
    results = run_paths(engine, [tmp_path / "double"], device)
    assert [result.pair.row for result in results] == ["size=7, seed=1", "size=600, seed=2"] * 3
    assert list(map(get_verdict, results)) == ["correct"] * 4 + ["incorrect"] * 2, find_failures(results)
    assert ["problem's own" in result.outcome.reason for result in results[:4]] == [False, False, True, True]
    assert len(discover([tmp_path / "double/solutions/wrong.py"]).entries) == 2


def test_gpu_mode_check_rejects_output_within_default_tolerance(engine, device, tmp_path):
    reference = REFERENCE.replace("rtol=TOLERANCE", "rtol=TOLERANCE, atol=0")
    files = {"task.yml": TASK, "reference.py": reference, "submission.py": build_submission("2.00002 * x")}
    write_files(tmp_path / "double", {**files, "../shared_utils.py": "TOLERANCE = 1e-6"})
    reasons = [result.outcome.reason for result in run_paths(engine, [tmp_path / "double"], device)]
    assert (
        reasons
        == ["On the provided inputs, the problem's check_implementation rejects the output: mismatch."] * 2
    )


def test_direct_launch_of_compiled_kernel_is_recorded(engine, device, tmp_path):
    forward = """
    y = torch.empty_like(x)
    compiled = elementwise.warmup(x, y, x.numel(), BLOCK=256, grid=(1,))
    compiled._init_handles()
    assert compiled.n_regs > 0
    compiled[(2, 1, 1)](x, y, x.numel() + {}, 256)
    return y
    """
    texts = {
        "right": format_pair_source(forward=forward.format(0)),
        "past": format_pair_source(forward=forward.format(4)),
    }
    texts["idle"] = format_pair_source(
        forward="elementwise.warmup(x, x, 1, BLOCK=256, grid=(1,))\nreturn 2 * x"
    )
    results = run_sources(engine, tmp_path, texts, device)
    assert "never launches" in results["idle"].outcome.reason
    assert find_failures([results["right"]]) == {}
    assert [(k.name, k.grid) for k in results["right"].kernels if k.listings] == [("elementwise", (2, 1, 1))]
    assert "reads outside x_ptr, past the end" in results["past"].outcome.reason


def test_self_test_exceeding_interpreter_budget_is_not_kernel_error(engine, tmp_path):
    text = format_pair_source() + "x = torch.ones(1 << 25)\nassert torch.equal(launch(x), 2 * x)"
    result = run_sources(engine, tmp_path, {"large": text}, timeout_s=20)["large"]
    assert (get_verdict(result), result.outcome.blame) == ("correct", None)
