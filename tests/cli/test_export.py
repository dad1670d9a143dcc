import json
from dataclasses import replace

import pyarrow
import pyarrow.parquet
import pytest
from click.testing import CliRunner

from kernelpair.cli.main import main
from kernelpair.model.setup import Setup
from kernelpair.store.report import write_report
from support import (
    DATA,
    find_failures,
    format_kernel_source,
    format_reference_source,
    read_rows,
    run_paths,
    write_files,
)

CORRECT_ROW, SWAPPED_ROW, RAW_ROW, INCORRECT_ROW = 14805, 1379, 18342, 16640


@pytest.fixture(scope="module")
def dataset_directory(engine, tmp_path_factory):
    """A directory with a dataset that has a row of each status, and the report of its run."""
    directory, table = (
        tmp_path_factory.mktemp("export"),
        pyarrow.parquet.read_table(DATA / "kernelbook/rows.parquet"),
    )
    rows = {row["uuid"]: row for row in table.to_pylist()}
    rows[RAW_ROW]["python_code"] = rows[RAW_ROW]["original_triton_code"]
    rows[INCORRECT_ROW]["triton_code"] = rows[INCORRECT_ROW]["triton_code"].replace("0.5", "0.6")
    selected_rows = pyarrow.Table.from_pylist(
        [rows[uuid] for uuid in (CORRECT_ROW, SWAPPED_ROW, RAW_ROW, INCORRECT_ROW)], table.schema
    )
    pyarrow.parquet.write_table(selected_rows, directory / "rows.parquet")
    write_report(run_paths(engine, [directory / "rows.parquet"]), directory / "report.json")
    return directory


def invoke_export(directory, *arguments):
    return CliRunner().invoke(main, ["export", str(directory / "report.json"), *map(str, arguments)])


def test_verified_and_repaired_rows_are_written_and_pass_when_run(engine, dataset_directory, tmp_path):
    original_bytes = (dataset_directory / "rows.parquet").read_bytes()
    invocation = invoke_export(dataset_directory, "--verified", tmp_path / "out.parquet")
    assert "1 verified, 1 mended, 1 wrapper unchecked, 1 not verified" in invocation.output
    written = pyarrow.parquet.read_table(tmp_path / "out.parquet")
    assert list(zip(written["uuid"].to_pylist(), written["kernelpair_status"].to_pylist(), strict=True)) == [
        (CORRECT_ROW, "verified"),
        (SWAPPED_ROW, "mended"),
    ]
    assert written.column_names[:-3] == pyarrow.parquet.read_schema(dataset_directory / "rows.parquet").names
    assert find_failures(run_paths(engine, [tmp_path / "out.parquet"])) == {}
    assert (dataset_directory / "rows.parquet").read_bytes() == original_bytes


def test_unchecked_wrapper_is_marked_in_every_export(dataset_directory, tmp_path):
    invoke_export(
        dataset_directory,
        "--verified",
        tmp_path / "out.jsonl",
        "--with-unchecked",
        "--csv",
        tmp_path / "out.csv",
    )
    last = json.loads((tmp_path / "out.jsonl").read_text().splitlines()[-1])
    assert (last["uuid"], last["kernelpair_status"]) == (RAW_ROW, "wrapper unchecked")
    summary = [
        (row["verdict"], row["unchecked_wrapper"], bool(row["mended_by"]))
        for row in read_rows(tmp_path / "out.csv")
    ]
    assert summary == [
        ("correct", "", False),
        ("incorrect", "", True),
        ("correct", "SwishNew", False),
        ("incorrect", "", False),
    ]


def test_reproducer_is_written_for_each_incorrect_row(dataset_directory, tmp_path):
    invoke_export(dataset_directory, "--scripts", tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {
        "reproduce_Critic_1379.py",
        "reproduce_CubicGelu_16640.py",
    }


def test_verified_export_rejects_input_path_and_changed_rows(dataset_directory, tmp_path):
    assert (
        "would be overwritten"
        in invoke_export(dataset_directory, "--verified", dataset_directory / "rows.parquet").stderr
    )
    table = pyarrow.parquet.read_table(dataset_directory / "rows.parquet")
    pyarrow.parquet.write_table(table.take([1, 0, 2, 3]), dataset_directory / "rows.parquet")
    invocation = invoke_export(dataset_directory, "--verified", tmp_path / "out.parquet")
    pyarrow.parquet.write_table(table, dataset_directory / "rows.parquet")
    assert (invocation.exit_code, "has changed since it was checked" in invocation.stderr) == (2, True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["k.py", "m.py", "x.pt"])
@pytest.mark.parametrize("command", ["run", "export"])
def test_export_does_not_overwrite_any_input_file(engine, tmp_path, monkeypatch, command, name):
    monkeypatch.chdir(tmp_path)
    paths = write_files(
        tmp_path, {"m.py": format_reference_source(), "k.py": format_kernel_source(), "x.pt": "tensors"}
    )
    (result,) = run_paths(engine, paths[:2])
    pair = replace(result.pair, setup=Setup(inputs=(f"{paths[2]}:x",)))
    write_report([replace(result, pair=pair)], tmp_path / "report.json")
    input_arguments = (
        ["report.json"] if command == "export" else ["m.py", "k.py", "--input", "x.pt:x", "--device", "cpu"]
    )
    original_bytes = (tmp_path / name).read_bytes()
    invocation = CliRunner().invoke(main, [command, *input_arguments, "--csv", name])
    assert (tmp_path / name).read_bytes() == original_bytes
    assert (invocation.exit_code, "would be overwritten" in invocation.stderr) == (2, True)
