"""Exports of a run recorded on a real GPU."""

import csv
import json
import statistics
from collections import Counter
from dataclasses import replace
from operator import itemgetter

import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelpair.api import write_kernels, write_samples, write_sides, write_trace
from kernelpair.examples import RECORDING
from kernelpair.model.errors import InputError
from kernelpair.model.pair import GpuModeTask, Source
from kernelpair.reporting.csv_tables.columns import Column
from kernelpair.store.csv_files import write_csv, write_table
from kernelpair.store.exports import DETAILS, REPORT, SUMMARY
from kernelpair.store.report import read_report, write_report
from support import read_rows


@pytest.fixture(scope="module")
def recorded():
    return read_report(RECORDING)


def rename_pair(result, name):
    return replace(result, pair=replace(result.pair, name=name))


def test_pandas_reads_csv_with_numeric_dtypes(recorded, tmp_path):
    write_csv(recorded, tmp_path / "out.csv")
    table = pandas.read_csv(tmp_path / "out.csv").set_index("name", drop=False)
    assert list(table.columns[:7]) == ["file", "row", "name", "verdict", "blame", "reason", "checked_on"]
    assert all(table[name].dtype.kind in "fi" for name in table if name.endswith(("_us", "_bytes", "_pct")))
    reference, kernel, compiled = next(
        result.timing.sides for result in recorded if result.pair.name == "bias_gelu"
    )
    ratio, over_compiled = (
        statistics.median(side_timing.gpu.times_us) / statistics.median(kernel.gpu.times_us)
        for side_timing in (reference, compiled)
    )
    assert table.compile_gpu_speedup["bias_gelu"] == pytest.approx(over_compiled, abs=1e-4)
    assert (table.gpu_conclusion["bias_gelu"], table.gpu_conclusion["register_spill"]) == ("faster", "slower")
    assert table.gpu_speedup["bias_gelu"] == pytest.approx(ratio, abs=1e-4)
    assert table[table.verdict == "incorrect"].gpu_speedup.isna().all()
    assert table[table.verdict == "correct"].blame.isna().all()


@settings(max_examples=150)
@given(name=st.text("=+-@;,\t\r\n\"' a\0", max_size=6))
def test_csv_prevents_formula_injection_with_any_delimiter(recorded, tmp_path_factory, name):
    path = tmp_path_factory.getbasetemp() / "formula.csv"
    write_csv([rename_pair(recorded[0], name)], path)
    assert len(read_rows(path)) == 1
    for delimiter in ",;\t":
        with path.open(encoding="utf-8-sig", newline="") as file:
            cells = [cell for row in csv.reader(file, delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]


def test_ordinary_text_is_unchanged(recorded, tmp_path):
    write_csv([rename_pair(recorded[0], 'a-b, "größe"')], tmp_path / "out.csv")
    assert read_rows(tmp_path / "out.csv")[0]["name"] == 'a-b, "größe"'


def test_failed_write_preserves_old_file_and_removes_temporary_file(tmp_path):
    def yield_rows_until_disk_full():
        yield {"name": "first"}
        raise OSError(28, "No space left on device")

    path = tmp_path / "out.csv"
    path.write_text("before")
    with pytest.raises(InputError, match="No space left"):
        write_table(path, [Column("name", itemgetter("name"))], yield_rows_until_disk_full())
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.csv", "before")]


def export_table(write, results, tmp_path):
    write(results, tmp_path / "out.csv")
    return pandas.read_csv(tmp_path / "out.csv")


def test_raw_samples_match_exported_percentiles(recorded, tmp_path):
    samples = export_table(write_samples, recorded, tmp_path).groupby(["timer", "name", "side"]).time_us
    sides = export_table(write_sides, recorded, tmp_path).set_index(["name", "side"]).sort_index()
    assert len(sides) == 18
    for timer in ("gpu", "warm", "call"):
        for percent in (5, 50, 95):
            assert list(samples.quantile(percent / 100)[timer]) == pytest.approx(
                list(sides[f"{timer}_p{percent}_us"]), abs=1e-3
            )
    assert list(sides.energy_uj) == pytest.approx(list(sides.power_w * sides.sustained_call_us), rel=1e-3)


def test_kernel_time_shares_sum_to_100_per_implementation(recorded, tmp_path):
    table = export_table(write_kernels, [result for result in recorded if result.timing], tmp_path)
    assert list(table.groupby(["name", "side"]).share_pct.sum()) == pytest.approx([100] * 18, abs=0.01)
    assert table[(table.name == "bias_gelu") & (table.side == "reference")].launches.sum() == 9


def test_trace_has_one_track_per_implementation(recorded, tmp_path):
    write_trace(recorded[:1], tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    tracks = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    slices = Counter(tracks[event["tid"]] for event in events if event["ph"] == "X")
    assert slices == {"Reference": 9, "Kernel": 1, "torch.compile": 1}


@pytest.mark.parametrize("export", [SUMMARY, REPORT, *DETAILS], ids=lambda export: export.option)
def test_export_does_not_overwrite_input_file(recorded, tmp_path, export):
    (helper := tmp_path / "utils.py").write_text("mine")
    task = GpuModeTask("{}", {"utils": Source(str(helper), "mine")})
    with pytest.raises(InputError, match="would be overwritten"):
        export.write([replace(recorded[0], pair=replace(recorded[0].pair, task=task))], helper)
    assert helper.read_text() == "mine"


def test_report_round_trips(recorded, tmp_path):
    write_report(recorded, tmp_path / "report.json")
    assert read_report(tmp_path / "report.json") == recorded


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "not valid JSON"),
        ("[]", "not a kernelpair report"),
        (json.dumps({"kernelpair_report": 99}), "version 99"),
        (json.dumps({"kernelpair_report": 1, "results": [{}]}), "corrupt"),
    ],
)
def test_invalid_report_is_rejected_with_cause(tmp_path, content, message):
    (tmp_path / "report.json").write_text(content)
    with pytest.raises(InputError, match=message):
        read_report(tmp_path / "report.json")


CELLS = st.none() | st.integers() | st.floats(-1e9, 1e9) | st.text(st.characters(codec="utf-8"))


@given(st.lists(st.tuples(CELLS, CELLS), max_size=5))
def test_table_round_trip_preserves_shape_numbers_and_text(tmp_path_factory, rows):
    def get_preserved_characters(text):
        """Ignore apostrophes, which the export adds, and control characters, which become spaces."""
        return [character for character in text if character > " " and character not in "'\x7f"]

    path = tmp_path_factory.getbasetemp() / "table.csv"
    write_table(path, [Column("a", itemgetter(0)), Column("b", itemgetter(1))], rows)
    for row, loaded_row in zip(rows, read_rows(path), strict=True):
        for value, text in zip(row, loaded_row.values(), strict=True):
            if isinstance(value, int | float):
                assert type(value)(text) == round(value, 4)
            else:
                assert get_preserved_characters(text) == get_preserved_characters(value or "")
