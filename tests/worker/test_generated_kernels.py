import pytest
import safetensors.torch
import torch

from kernelpair.formats.discover import discover
from kernelpair.model.setup import Setup
from kernelpair.store.pair_file import save_pair
from support import (
    IMPORTS,
    find_failures,
    format_kernel_source,
    format_reference_source,
    get_verdict,
    run_entries,
    run_paths,
    write_files,
)

MODULE_WITHOUT_INPUTS = f"""{IMPORTS}
class Scale(nn.Module):
    def __init__(self, width, factor=1):
        super().__init__()
        self.layers = nn.Sequential(nn.Embedding(50, width), nn.Linear(width, width))
        self.factor = factor
    def forward(self, ids, shift):
        y = self.layers(ids).relu() * self.factor + shift
        return {{"y": y.t(), "rest": (y.sum(0), None)}}
"""
REFERENCE_ONLY_CASES = {
    "bare": (MODULE_WITHOUT_INPUTS, Setup(inputs=("12:int64:0..50", "0.5"), init="16, factor=3")),
    "breaks": (
        format_reference_source("y = x.sin()\nprint(end='')\nreturn y * 2 if y.sum() > 0 else y"),
        Setup(),
    ),
    "function": ("def gelu(x):\n    return x * (1.7 * x).sigmoid()", Setup(inputs=("64",))),
    "autocast": (
        format_reference_source("return self.fc(x).relu()", "self.fc = nn.Linear(100, 8)"),
        Setup(autocast="bf16"),
    ),
}
WEIGHT_INIT = "self.w = nn.Parameter(torch.ones(100))"


@pytest.fixture(scope="module")
def compiled_results(engine, device, tmp_path_factory):
    directory = tmp_path_factory.mktemp("lone")
    entries = [
        discover(write_files(directory, {f"{name}.py": text}), None, setup).entries[0]
        for name, (text, setup) in REFERENCE_ONLY_CASES.items()
    ]
    return dict(zip(REFERENCE_ONLY_CASES, run_entries(engine, entries, device=device), strict=True))


def test_module_without_kernel_uses_torch_compile_output(compiled_results):
    assert find_failures(compiled_results.values()) == {}
    for result in compiled_results.values():
        assert "@triton.jit" in result.pair.kernel.source.text
        assert any(kernel.listings for kernel in result.kernels)
    assert "graph breaks" in " ".join(compiled_results["breaks"].notes)


def test_saved_pair_is_self_contained_and_editable(engine, device, compiled_results, tmp_path):
    for name in ("bare", "function"):
        save_pair(compiled_results[name], tmp_path / f"{name}.py")
    write_files(
        tmp_path, {"edited.py": (tmp_path / "function.py").read_text().replace("tl.sigmoid", "tl.abs")}
    )
    assert list(map(get_verdict, run_paths(engine, [tmp_path], device))) == [
        "correct",
        "incorrect",
        "correct",
    ]


def test_supplied_tensors_weights_and_dtype_apply_to_both_implementations(engine, device, tmp_path):
    assertion = "assert x.shape == (3, 100) and x.dtype == torch.float16 and self.w.abs().max() > 2"
    text = format_reference_source(f"{assertion}\nreturn 2 * x * self.w", WEIGHT_INIT)
    text += format_kernel_source(forward="return launch(x * self.w)", init=WEIGHT_INIT)
    (pair,) = write_files(tmp_path, {"pair.py": text})
    torch.save({"state_dict": {"module.w": torch.full((100,), 5.0)}}, tmp_path / "w.pt")
    torch.save({"other": torch.ones(1)}, tmp_path / "other.pt")
    torch.save(torch.nn.ReLU(), tmp_path / "object.pt")
    safetensors.torch.save_file({"x": torch.randn(3, 100)}, tmp_path / "x.safetensors")
    inputs = (str(tmp_path / "x.safetensors"),)
    entries = [
        discover([pair], setup=Setup(inputs=inputs, weights=str(tmp_path / name), dtype="half")).entries[0]
        for name in ("w.pt", "other.pt", "object.pt")
    ]
    valid, missing_weight, unsafe = run_entries(engine, entries, device=device)
    assert find_failures([valid]) == {}
    assert "other.pt has no w" in missing_weight.outcome.reason
    assert "holds more than tensors" in unsafe.outcome.reason
