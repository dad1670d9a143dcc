import linecache
import threading

import pytest
import torch
import triton
import triton.language as tl

from kernelpair.api import InputError, profile, read_report, write_report
from support import ELEMENTWISE, IMPORTS, format_reference_source, write_files


@triton.jit
def halve(x):
    return x / 2


@triton.autotune([triton.Config({"BLOCK": size}) for size in (64, 128)], key=["n"])
@triton.jit
def scale_kernel(x_ptr, y_ptr, n, factor, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y_ptr + i, halve(tl.load(x_ptr + i, mask=i < n)) * 2 * factor, mask=i < n)


def scale(x, factor):
    assert x.is_cuda
    y = torch.empty_like(x)
    scale_kernel[lambda meta: (triton.cdiv(x.numel(), meta["BLOCK"]),)](x, y, x.numel(), factor)
    return y


class Scale(torch.nn.Module):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def forward(self, x):
        return x * self.factor


def test_profile_accepts_functions_and_formats_result(device):
    x = torch.randn(300, device=device)
    if x.is_cuda:
        scale(x, 3.0)  # a kernel that has run contains compiled code
    result = profile(lambda x, factor: x * factor, scale, [x, 3.0], device=device)
    assert repr(result).startswith("scale: correct on "), result
    assert ("Nothing was timed" in repr(result)) == (result.gpu_speedup is None) == (device == "cpu")
    assert "def scale_kernel" in result.pair.kernel.source.text
    assert profile(torch.add, scale, (x, 3.0), device=device).verdict == "incorrect"


def test_module_instance_is_paired_with_function_or_compiled(device):
    assert profile(Scale(1.5), scale, "4x100", device=device).verdict == "correct"
    network = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.GELU()).to(device)
    result = profile(network, inputs=lambda: [torch.randn(4, 8)], device=device)
    assert result.verdict == "correct", result
    assert "@triton.jit" in result.pair.kernel.source.text
    assert network.training


def test_notebook_cell_kernel_is_checked_against_reference_file(device, tmp_path):
    cell, namespace = IMPORTS + ELEMENTWISE.format(expression="2 * x"), {"__name__": "__main__"}
    linecache.cache["<cell 3>"] = (len(cell), None, cell.splitlines(keepends=True), "<cell 3>")
    exec(compile(cell, "<cell 3>", "exec"), namespace)
    (module,) = write_files(tmp_path, {"m.py": format_reference_source()})
    result = profile(module, namespace["launch"], device=device)
    assert result.verdict == "correct", result
    write_report([result], tmp_path / "report.json")
    (stored,) = read_report(tmp_path / "report.json")
    assert (stored.pair.kernel.source.text, stored.pair.payload) == (cell, "")


def test_missing_inputs_and_unpicklable_objects_raise_input_error():
    lock = threading.Lock()
    with pytest.raises(InputError, match="inputs is required"):
        profile(torch.relu, scale)
    with pytest.raises(InputError, match="cannot be sent to a worker"):
        profile(lambda x: lock and x, scale, "4")


@pytest.mark.parametrize("is_training", [True, False])
def test_live_module_keeps_its_mode(device, is_training):
    def normalize_batch(x):
        return (x - x.mean(0)) * (x.var(0, correction=0) + 1e-5).rsqrt()

    module = torch.nn.BatchNorm1d(8, affine=False).train(is_training)
    assert bool(profile(module, normalize_batch, "16x8", device=device)) == is_training
    forced = {"eval": True} if is_training else {"train": True}
    assert bool(profile(module, normalize_batch, "16x8", device=device, **forced)) != is_training


def test_live_inputs_keep_their_offset_and_aliasing(device):
    def read_offset(x, y):
        assert x.data_ptr() == y.data_ptr() + 4
        return x + x.storage_offset()

    y = torch.randn(9)
    result = profile(lambda x, y: x + 1, read_offset, [y[1:], y], device=device)
    assert result, result


def test_closure_over_live_weights_is_checked_with_perturbed_weights(device):
    norm = torch.nn.LayerNorm(16).to(device)

    def normalize(x):
        return torch.nn.functional.layer_norm(x, (16,)) * norm.weight

    assert profile(norm, lambda x: normalize(x) + norm.bias, "4x16", device=device)
    assert profile(norm, normalize, "4x16", device=device).verdict == "incorrect"
