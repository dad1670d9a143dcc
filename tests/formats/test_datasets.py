import csv
import io
import json

import pandas
import pyarrow
import pyarrow.parquet
import pytest

from kernelpair.formats.discover import discover
from kernelpair.formats.tables import table
from kernelpair.model.errors import InputError
from support import DATA, format_kernel_source, format_reference_source, write_files

ROWS = [
    {
        "id": 7 + index,
        "name": f"op{index}",
        "ref_code": format_reference_source(),
        "custom_code": format_kernel_source(f"{index} * x"),
    }
    for index in range(3)
]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


def encode_csv(rows=ROWS, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def transform_column(column, transform):
    return [row | {column: transform(row[column])} for row in ROWS]


DATASET_FILES = {
    "a.jsonl": LINES,
    "lines.json": LINES,
    "blank lines.JSONL": "\n" + LINES.replace("\n", "\r\n\r\n"),
    "commented.jsonl": f"```json\n// March\n{LINES.rstrip()},\n```",
    "fenced list.json": f"```json\n{json.dumps(ROWS, indent=1)}\n```",
    "fenced.csv": f"```csv\n{encode_csv()}```\n",
    "list.json": json.dumps(ROWS, indent=2).encode("utf-8-sig"),
    "a row a line.json": "[\n" + ",\n".join(map(json.dumps, ROWS)) + "\n]",
    "viewer.json": json.dumps({"rows": [{"row_idx": 0, "row": row} for row in ROWS]}),
    "columns.json": pandas.DataFrame(ROWS).to_json(),
    "split.json": pandas.DataFrame(ROWS).to_json(orient="split"),
    "a.csv": encode_csv(),
    "semicolons.csv": encode_csv(delimiter=";").encode("utf-8-sig"),
    "a.tsv": encode_csv(delimiter="\t"),
    "title.csv": f"Kernels, March\n\n{encode_csv()},,,\n\n",
    "headings.csv": encode_csv().replace("ref_code", " Ref Code ", 1),
    "windows.csv": encode_csv(transform_column("custom_code", lambda code: code.replace("\n", "\r\n"))),
    "decimals.csv": encode_csv(transform_column("id", float)),
    "fenced.json": json.dumps(transform_column("custom_code", "```python\n{}```".format)),
}


def read_contents(discovery):
    pairs = [entry.read() for entry in discovery.entries]
    return [
        (pair.row, pair.name, pair.reference.source.text, pair.kernel.source.text.lstrip("\n"))
        for pair in pairs
    ]


@pytest.mark.parametrize("name", DATASET_FILES)
def test_every_dataset_format_yields_same_pairs(tmp_path, name):
    expected = [(str(row["id"]), row["name"], row["ref_code"], row["custom_code"]) for row in ROWS]
    assert read_contents(discover(write_files(tmp_path, {name: DATASET_FILES[name]}))) == expected


def test_parquet_rows_can_be_read_in_any_order(tmp_path):
    rows = [
        {"ref_code": format_reference_source(), "custom_code": format_kernel_source(f"{index} * x")}
        for index in range(400)
    ]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "a.parquet", row_group_size=150)
    entries = discover([tmp_path]).entries
    for index in (399, 0, 149, 150, 70, 69, 63, 64, 300, 299):
        assert entries[index].read().kernel.source.text == rows[index]["custom_code"]
    (tmp_path / "a.parquet").write_text("changed")
    assert "has changed since it was opened" in entries[0].read().problem.text


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (
            "a.jsonl",
            LINES.replace('{"id": 8', '{"id" 8'),
            "Row 2 of a.jsonl cannot be read: line 2 is not valid",
        ),
        ("a.json", json.dumps([ROWS[0], 5, ROWS[2]]), "item 2 is not an object"),
        (
            "a.json",
            json.dumps([ROWS[0], ROWS[1] | {"custom_code": None}, ROWS[2]]),
            "[8].custom_code is empty",
        ),
        ("a.json", json.dumps([ROWS[0], ROWS[1] | {"ref_code": 3}, ROWS[2]]), "no code in ref_code"),
        ("a.csv", encode_csv().replace("8,op1", "8,op,1"), "has 5 cells"),
    ],
)
def test_invalid_row_is_reported_without_affecting_other_rows(tmp_path, name, text, cause):
    first, invalid, last = (
        entry.read().problem for entry in discover(write_files(tmp_path, {name: text})).entries
    )
    assert (first, last) == (None, None)
    assert cause in invalid.text


def test_unknown_columns_are_listed_and_selectable(tmp_path):
    paths = write_files(tmp_path, {"a.csv": encode_csv().replace("custom_code", "answer", 1)})
    assert discover(paths).skipped[0].columns == ("id", "name", "ref_code", "answer")
    assert len(read_contents(discover(paths, columns=("ref_code", "answer")))) == 3
    assert discover(paths, columns=("ref_code", "")).entries[0].read().kernel.kind == "compiled"
    assert "has no column nope" in discover(paths, columns=("nope", "answer")).skipped[0].reason


def test_rows_are_selected_by_id_or_name_and_duplicate_ids_are_made_unique(tmp_path):
    discovery = discover(write_files(tmp_path, {"a.json": json.dumps([*ROWS, ROWS[0]])}))
    assert [entry.row for entry in discovery.select_runnable(["9", "op0"]).entries] == ["7", "9", "7#4"]
    with pytest.raises(InputError, match="No pair has the id or name 'op9'"):
        discovery.select_runnable(["op9"])


def test_two_column_dataset_detects_reference_kind_per_row():
    pairs = [entry.read() for entry in discover([DATA / "kernelbook/rows_two_columns.parquet"]).entries]
    kinds = {pair.row: (pair.reference.kind, pair.kernel.entry, pair.unchecked_wrapper) for pair in pairs}
    assert kinds["18342"] == ("graph", "call", "SwishNew")
    assert kinds["14805"] == ("code", "SoftMishNew", "")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.parquet", "PAR1", "not a readable Parquet file"),
        ("a.json", "[{", "not valid JSON"),
        ("a.csv", "", "has no rows"),
        ("a.csv", encode_csv().encode("utf-16"), "Save it as UTF-8"),
        ("a.jsonl", LINES * 2, "more than 5 rows"),
    ],
)
def test_invalid_file_is_rejected_with_cause(tmp_path, monkeypatch, name, content, cause):
    monkeypatch.setattr(table, "MAX_ROW_COUNT", 5)
    with pytest.raises(InputError, match=cause):
        discover(write_files(tmp_path, {name: content})).select_runnable()
