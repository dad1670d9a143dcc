import json

import pyarrow.parquet
import pytest

from kernelpair.formats.discover import discover
from kernelpair.formats.inductor import parse_logged_graphs
from support import (
    DATA,
    find_failures,
    format_reference_source,
    get_verdict,
    read_rows,
    run_entries,
    run_paths,
    write_files,
)

INDUCTOR = DATA / "inductor"
LOG = INDUCTOR / "torch_2_11.log"
BLOCK_MODULE = format_reference_source(
    "return torch.softmax(self.norm(torch.relu(self.fc(x))), -1)",
    "self.fc, self.norm = nn.Linear(48, 40), nn.LayerNorm(40)",
    "[torch.randn(8, 48)]",
)
TORCH_2_16_MODULE = format_reference_source(
    "return self.net(x)",
    "self.net = nn.Sequential(nn.Conv2d(3, 8, 3), nn.GELU(), nn.Linear(6, 40), nn.LayerNorm(40))",
    "[torch.randn(2, 3, 8, 8)]",
)


@pytest.fixture(scope="module")
def block_graph():
    return parse_logged_graphs(LOG.read_text())[0]


def test_every_two_column_row_is_correct(engine, device):
    results = run_paths(engine, [DATA / "kernelbook/rows_two_columns.parquet"], device)
    assert (len(results), find_failures(results)) == (23, {})
    for result in results:
        assert ("argument mapping was not checked" in result.outcome.reason) == (
            result.pair.reference.kind == "graph"
        )


def test_argument_mapping_succeeds_where_dataset_wrapper_swaps_arguments(engine, device):
    discovery = discover([DATA / "kernelbook/rows.parquet"], columns=("python_code", "original_triton_code"))
    swapped = [
        row["uuid"] for row in read_rows(DATA / "kernelbook/expected.csv") if row["verdict"] != "correct"
    ]
    assert find_failures(run_entries(engine, discovery.select_runnable(swapped).entries, device=device)) == {}


def test_each_graph_in_log_is_timed_without_reference(engine, device):
    results = run_paths(engine, [LOG], device)
    assert [(get_verdict(result), result.outcome.blame) for result in results] == [
        ("unverified", "reference")
    ] * 4
    for result in results:
        kernel = next(kernel for kernel in result.kernels if kernel.listings)
        assert f"def {kernel.name}" in result.pair.kernel.source.text.split("\n")[kernel.location.line - 1]
        assert device == "cpu" or [timed.side for timed in result.timing.sides if timed.gpu] == ["kernel"]


def test_debug_directory_is_checked_against_fx_graphs(engine, device):
    results = run_paths(engine, [INDUCTOR / "torch_compile_debug"], device)
    assert (len(results), find_failures(results)) == (2, {})


def test_raw_output_works_as_reference_or_kernel(engine, device, tmp_path, block_graph):
    edited = block_graph.replace("1e-05", "1e-01")
    pairs = {
        "1": (BLOCK_MODULE, block_graph, "correct"),
        "2": (BLOCK_MODULE, edited, "incorrect"),
        "3": (block_graph, block_graph + "\n", "correct"),
        "4": (block_graph, edited, "incorrect"),
        "5": (block_graph, BLOCK_MODULE.replace("class Model", "class ModelNew"), "correct"),
        "6": (TORCH_2_16_MODULE, (INDUCTOR / "torch_2_16.py").read_text(), "correct"),
        "7": (TORCH_2_16_MODULE, block_graph, "incorrect"),
    }
    entries = []
    for name, (reference, kernel, _) in pairs.items():
        first, second = write_files(tmp_path / name, {"a.py": reference, "b.py": kernel})
        entries += discover([second], first).entries
    results = run_entries(engine, entries, device=device)
    assert [get_verdict(result) for result in results] == [pair[2] for pair in pairs.values()], find_failures(
        results
    )
    assert "compiled for another module" in results[-1].outcome.reason


def test_unsupported_output_is_rejected_with_its_version(engine, tmp_path, block_graph):
    old = block_graph.replace("_inductor.async_compile import", "_inductor.codecache import")
    (result,) = run_paths(engine, write_files(tmp_path, {"old.py": old}))
    assert (get_verdict(result), result.outcome.blame) == ("error", "environment")
    assert "output from torch 2.3" in result.outcome.reason


def test_mutated_two_column_row_is_incorrect_against_raw_graph(engine, device, tmp_path):
    rows = {
        row["uuid"]: row
        for row in pyarrow.parquet.read_table(DATA / "kernelbook/rows_two_columns.parquet").to_pylist()
    }
    mutations = [
        (18342, "tmp3 = tmp2 * tmp0", "tmp3 = tmp0"),  # ignores a parameter that starts as 1
        (
            18342,
            "grid(256)](primals_2, primals_1, buf0, 256, XBLOCK=256",
            "grid(128)](primals_2, primals_1, buf0, 256, XBLOCK=128",
        ),
        (17313, "1e-05", "1e-02"),
        (3536, "triton_helpers.maximum", "triton_helpers.minimum"),
    ]
    assert all(old in rows[uuid]["optimised_triton_code"] for uuid, old, _ in mutations)
    mutated_rows = [
        rows[uuid] | {"optimised_triton_code": rows[uuid]["optimised_triton_code"].replace(old, new)}
        for uuid, old, new in mutations
    ]
    results = run_paths(engine, write_files(tmp_path, {"wrong.json": json.dumps(mutated_rows)}), device)
    assert list(map(get_verdict, results)) == ["incorrect"] * 4
