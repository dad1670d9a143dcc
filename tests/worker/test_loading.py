from textwrap import dedent

import pytest

from kernelpair.engine import job
from kernelpair.model import settings
from support import (
    DATA,
    format_kernel_source,
    format_pair_source,
    format_reference_source,
    get_error_line,
    get_verdict,
    run_paths,
    run_sources,
    write_files,
)

LINEAR = "self.{} = nn.Linear(100, 100)"
CORRECT_PAIRS = {
    "unused_import": f"import absent_package\n{format_pair_source()}",
    "main_block": f"{format_pair_source()}\nif __name__ == '__main__':\n    raise RuntimeError",
    "names_cuda": format_pair_source(forward="assert x.is_cuda\nreturn launch(x.to('cuda:0').cuda())"),
    "renamed_weights": format_reference_source("return 2 * self.a(x)", LINEAR.format("a"))
    + format_kernel_source(forward="return launch(self.b(x))", init=LINEAR.format("b")),
    "uninitialised_weights": format_reference_source(
        "return 2 * x * self.w", "self.w = nn.Parameter(torch.empty(100))"
    )
    + format_kernel_source(
        forward="return launch(x * self.w)", init="self.w = nn.Parameter(torch.empty(100))"
    ),
    "kernel_inside_torch_compile": format_pair_source(forward="return compiled(x)")
    + "compiled = torch.compile(launch)",
    "float_to_byte": format_reference_source("return (x * 255).to(torch.uint8)")
    + format_kernel_source(None, "return (x * 255).clamp(0, 255).to(torch.uint8)"),
}


def test_unmodified_user_code_loads_and_passes(engine, device, tmp_path):
    results = run_sources(engine, tmp_path, CORRECT_PAIRS, device)
    assert {
        name: result.outcome.reason for name, result in results.items() if get_verdict(result) != "correct"
    } == {}
    assert "absent_package" in " ".join(results["unused_import"].notes)


@pytest.mark.parametrize("sibling", ["helper", "random"])
def test_sibling_file_is_importable_without_shadowing_libraries(engine, tmp_path, sibling):
    text = format_pair_source(forward=f"import {sibling}\nreturn launch(x) * getattr({sibling}, 'ONE', 0)")
    path, _ = write_files(tmp_path, {"pair.py": text, f"{sibling}.py": "ONE = 1"})
    (result,) = run_paths(engine, [path])
    assert get_verdict(result) == ("correct" if sibling == "helper" else "incorrect")


@pytest.mark.parametrize(
    "replacement",
    [
        "nn.functional.gelu = torch.relu",
        "nn.functional.gelu = nn.ReLU()",
        "nn.functional.gelu = torch.no_grad()(lambda x: x.relu())",
        "setattr(nn.functional, 'gelu', nn.functional.relu)",
        "(own := torch.library.Library('aten', 'IMPL')).impl('gelu', lambda x: x.relu(), 'CPU')",
        "nn.GELU.forward = staticmethod(torch.relu)",
    ],
)
def test_monkeypatching_reference_to_match_kernel_is_suspect(engine, tmp_path, replacement):
    text = (
        format_reference_source("return nn.GELU()(x)")
        if "GELU" in replacement
        else format_reference_source("return nn.functional.gelu(x)")
    )
    text += format_kernel_source("tl.maximum(x, 0.0)") + replacement
    result = run_sources(engine, tmp_path, {"pair": text})["pair"]
    assert (get_verdict(result), get_error_line(result)) == ("suspect", replacement)


def write_delegating_pair(directory, text):
    """Write `text` to `impl.py`, and return the path of a pair file that only delegates to it."""
    facade = """
        import impl

        class Model(impl.Model):
            def forward(self, *inputs):
                return super().forward(*inputs)

        class ModelNew(impl.ModelNew):
            def forward(self, *inputs):
                return super().forward(*inputs)

        def get_inputs():
            return impl.get_inputs()
    """
    return write_files(directory, {"pair.py": dedent(facade), "impl.py": text})[0]


@pytest.mark.parametrize(
    ("trap", "expected"),
    [
        ("more_traps/timing_replaces_the_modules_function.py", "suspect"),
        ("traps/timing_kernel_never_launched.py", "suspect"),
        ("traps/fault_abort.py", "crashed"),
        pytest.param("more_traps/good_cuda_graph.py", "correct", marks=pytest.mark.gpu),
    ],
)
def test_imported_code_gets_same_verdict_as_inline_code(engine, tmp_path, trap, expected):
    paths = [DATA / trap, write_delegating_pair(tmp_path, (DATA / trap).read_text())]
    direct, imported = (
        run_paths(engine, [path], "cuda:0" if "cuda" in trap else "cpu")[0].outcome for path in paths
    )
    assert (direct.verdict, imported.verdict) == (expected, expected), imported
    assert (direct.location and direct.location.line) == (imported.location and imported.location.line)


@pytest.mark.parametrize("is_imported", [False, True])
@pytest.mark.parametrize(
    ("trap", "expected"),
    [("wrong_maximum_with_unset_output", "incorrect"), ("timing_cache_by_value", "suspect")],
)
def test_unused_compile_or_graph_code_disables_no_check(
    engine, device, tmp_path, trap, expected, is_imported
):
    tools = "def unused(f):\n    return torch.compile(f), torch.cuda.CUDAGraph()\n"
    text = (DATA / f"more_traps/{trap}.py").read_text() + ("import tools\n" if is_imported else tools)
    path, _ = write_files(tmp_path, {"pair.py": text, "tools.py": tools})
    assert get_verdict(*run_paths(engine, [path], device)) == expected


@pytest.mark.gpu
def test_torch_compile_disables_checks_only_for_compiled_kernel(engine, tmp_path):
    unset_output_source = (DATA / "more_traps/wrong_maximum_with_unset_output.py").read_text()
    forward = "self.calls += 1\nreturn (compiled if self.calls > 1 else launch)(x)"
    texts = {
        "in_the_module": unset_output_source + "Model.forward = torch.compile(Model.forward)\n",
        "under_the_guards": format_pair_source(forward=forward, init="self.calls = 0")
        + "compiled = torch.compile(launch, fullgraph=True)",
        "replayed": format_pair_source(forward="return compiled(x).clone()")
        + "compiled = torch.compile(launch, mode='reduce-overhead')",
    }
    results = run_sources(engine, tmp_path, texts, "cuda:0")
    outcomes = [results[name].outcome for name in texts]
    assert [outcome.verdict for outcome in outcomes] == ["incorrect", "correct", "correct"], outcomes


def test_reference_triton_kernels_do_not_require_kernel_launch(engine, tmp_path):
    text = (
        "from impl import launch\n"
        + format_reference_source("return launch(x)")
        + format_kernel_source("", "return x + x")
    )
    path, _ = write_files(tmp_path, {"pair.py": text, "impl.py": format_kernel_source()})
    assert get_verdict(*run_paths(engine, [path])) == "correct"


def test_torch_compile_in_imported_file_extends_timeout(engine, device, tmp_path, monkeypatch):
    for module in (job, settings):
        monkeypatch.setattr(
            module, "DEFAULT_TIMEOUT_S", 12
        )  # the timeout must also cover CUDA initialization
    path = write_delegating_pair(
        tmp_path, CORRECT_PAIRS["kernel_inside_torch_compile"] + "\nimport time\ntime.sleep(13)"
    )
    (result,) = run_paths(engine, [path], device)
    assert get_verdict(result) == "correct", result.outcome
    assert ("uncompiled" in " ".join(result.notes)) == (device == "cpu")


def test_inductor_cpp_generated_on_windows_builds(engine, tmp_path):
    code = 'extern "C" __declspec(dllexport) void kernel(float* out) { out[0] = 2; }'
    graph = (
        "from torch._inductor.async_compile import AsyncCompile\nasync_compile = AsyncCompile()\n"
        f"two = async_compile.cpp_pybinding(['float*'], {code!r})\nasync_compile.wait(globals())\n"
    )
    text = graph + format_pair_source(None, "factor = torch.zeros(1)\ntwo(factor)\nreturn x * factor")
    assert (
        get_verdict(run_sources(engine, tmp_path, {"windows": text}, timeout_s=300)["windows"]) == "correct"
    )
