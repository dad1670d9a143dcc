import pytest

from kernelpair.api import InputError, runs, save_files, sweep, write_sweep
from kernelpair.formats.discover import discover
from support import DATA, format_kernel_source, format_reference_source, read_rows, write_files

ROUNDS_DOWN = format_kernel_source().replace("triton.cdiv(x.numel(), 256)", "x.numel() // 256")


def get_status_by_size(results):
    (curve,) = results.curves
    return {point.size: point.status for point in curve.points}


def test_default_sizes_detect_missing_partial_block(device, tmp_path):
    (path,) = write_files(
        tmp_path, {"k.py": format_reference_source(inputs="[torch.rand(1024)]") + ROUNDS_DOWN}
    )
    results = sweep(path, device=device)
    assert {1, 257, 1023} <= get_status_by_size(results).keys()
    assert all(
        (status == "correct") == (size % 256 == 0) for size, status in get_status_by_size(results).items()
    )
    assert not results.passes
    assert runs()[0].title == "Sweep of k"
    write_sweep(results, tmp_path / "out.csv")
    row = next(row for row in read_rows(tmp_path / "out.csv") if row["size"] == "1024")
    assert (row["inputs"], bool(row["kernel_bytes_per_s"])) == ("1024:float32", device != "cpu")


def test_sweep_resizes_weights_and_casts_dtypes(tmp_path):
    weight = "self.weight = nn.Parameter(torch.rand(features))"
    text = format_reference_source("return 2 * x * self.weight", weight, "[torch.rand(100, 4).t()]")
    text += format_kernel_source("", "assert x.stride(0) == 1\nreturn 2 * x * self.weight", weight)
    text = (
        text.replace("__init__(self)", "__init__(self, features)")
        + "def get_init_inputs():\n    return [100]"
    )
    results = sweep(
        *write_files(tmp_path, {"k.py": text}),
        axes=[100],
        sizes=[3],
        dtypes=["fp16", "float64"],
        device="cpu",
    )
    assert [str(each.inputs[0]) for each in results] == ["4x3:float16", "4x3:float64"]
    assert results.passes, results


def test_constant_axis_updates_derived_values_and_unsupported_size_passes(tmp_path):
    text = "N = 8\nTWICE = 2 * N\n" + format_reference_source(
        "return 2 * x.view(-1, 4)", inputs="[torch.rand(TWICE)]"
    )
    paths = write_files(
        tmp_path, {"k.py": text + format_kernel_source(forward="return launch(x).view(-1, 4)")}
    )
    results = sweep(*paths, axes="N", sizes=[3, 6], device="cpu")
    assert (get_status_by_size(results), results[1].inputs[0].shape) == (
        {3: "not applicable", 6: "correct"},
        (12,),
    )
    assert results.passes
    with pytest.raises(InputError, match="M is neither a length"):
        sweep(*paths, axes="M", device="cpu")


def test_inductor_kernel_is_rejected_and_reference_without_kernel_is_recompiled(tmp_path):
    module, kernel = save_files(discover([DATA / "kernelbook/rows.parquet"]).entries[0].read(), tmp_path)
    with pytest.raises(InputError, match="for one shape"):
        sweep(module, kernel)
    results = sweep(
        *write_files(tmp_path, {"reference_only.py": format_reference_source()}),
        axes=[100],
        sizes=[33],
        device="cpu",
    )
    assert results.passes, results
    assert "(4, 33)" in results[0].pair.kernel.source.text
