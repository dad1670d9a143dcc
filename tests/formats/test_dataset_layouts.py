"""Every row of a dataset is discovered and paired with its own kernel."""

import gzip
import io
import json

import pandas
import pyarrow
import pyarrow.parquet
import pytest

from kernelpair.formats.discover import discover
from kernelpair.formats.tables import text_tables
from kernelpair.model.errors import InputError
from support import format_kernel_source, format_pair_source, format_reference_source, write_files

MODULE = format_reference_source()
KERNELS = [format_kernel_source(f"{index} * x") for index in range(3)]
ROWS = [{"python_code": MODULE, "completion": kernel} for kernel in KERNELS]


def encode_parquet(rows):
    columns = {name: [row.get(name) for row in rows] for row in rows for name in row}
    pyarrow.parquet.write_table(pyarrow.table(columns), buffer := io.BytesIO(), row_group_size=40)
    return buffer.getvalue()


def encode_json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def encode_csv(rows):
    return pandas.DataFrame(rows).to_csv(index=False).encode()


ENCODERS = {
    "a.parquet": encode_parquet,
    "a.jsonl": encode_json_lines,
    "a.json": json.dumps,
    "a.csv": encode_csv,
    "a.jsonl.gz": lambda rows: gzip.compress(encode_json_lines(rows)),
    "a.CSV.GZ": lambda rows: gzip.compress(encode_csv(rows)),
}


def read_pairs(directory, name, content, **options):
    discovery = discover(write_files(directory, {name: content}), **options).select_runnable()
    return [entry.read() for entry in discovery.entries]


def get_kernel_texts(pairs):
    return [None if pair.problem else pair.kernel.source.text.lstrip("\n") for pair in pairs]


@pytest.mark.parametrize("name", ENCODERS)
@pytest.mark.parametrize(
    "gap", [{"completion": ""}, {"completion": None}, {}], ids=["empty", "null", "absent"]
)
def test_kernel_column_is_detected_after_leading_gaps(tmp_path, name, gap):
    rows = [{"python_code": MODULE, **gap}] * 100 + ROWS
    assert get_kernel_texts(read_pairs(tmp_path, name, ENCODERS[name](rows))) == [None] * 100 + KERNELS


@pytest.mark.parametrize("name", ENCODERS)
def test_reference_column_is_detected_after_leading_gaps(tmp_path, name):
    rows = [{"kernel": format_pair_source()}] * 100 + [{"reference": MODULE, "kernel": format_pair_source()}]
    *gaps, last = read_pairs(tmp_path, name, ENCODERS[name](rows))
    assert last.reference.source.text == MODULE
    assert all("reference is empty" in pair.problem.text for pair in gaps)


@pytest.mark.parametrize("name", ENCODERS)
@pytest.mark.parametrize("cell", ["", None, "N/A", "I cannot write this kernel."])
def test_kernel_column_without_any_code_is_not_replaced_by_inductor(tmp_path, name, cell):
    pairs = read_pairs(tmp_path, name, ENCODERS[name]([{"python_code": MODULE, "completion": cell}] * 2))
    assert [(pair.cell.column, pair.kernel.kind) for pair in pairs] == [("completion", "code")] * 2


@pytest.mark.parametrize("name", ENCODERS)
def test_unknown_column_with_late_code_must_be_chosen(tmp_path, name):
    rows = [{"python_code": MODULE}] * 100 + [{"python_code": MODULE, "attempt": KERNELS[0]}]
    with pytest.raises(InputError, match="choose with --columns"):
        read_pairs(tmp_path, name, ENCODERS[name](rows))


def test_kernel_column_of_names_is_not_code(tmp_path):
    (pair,) = read_pairs(tmp_path, "a.json", json.dumps([{"python_code": MODULE, "kernel": "relu_6"}]))
    assert pair.kernel.kind == "compiled"


def test_reference_option_replaces_reference_column(tmp_path):
    (reference,) = write_files(tmp_path, {"module.py": format_reference_source("return 3 * x")})
    pairs = read_pairs(tmp_path, "a.json", json.dumps(ROWS), reference=reference)
    assert {pair.reference.source.path for pair in pairs} == {str(reference)}
    assert get_kernel_texts(pairs) == KERNELS


def create_message(role, code):
    return {"role": role, "content": f"Here it is:\n```python\n{code}```"}


CHATS = {
    "one message": lambda code: create_message("assistant", code),
    "several turns": lambda code: [
        create_message("user", MODULE),
        create_message("assistant", format_kernel_source("x - 1")),
        {"role": "user", "content": "It fails."},
        create_message("assistant", code),
        {"role": "user", "content": "Thanks."},
        {"role": "assistant", "content": "You are welcome."},
    ],
    "sharegpt": lambda code: [{"from": "human", "value": MODULE}, {"from": "gpt", "value": code}],
    "content parts": lambda code: [
        {
            "role": "assistant",
            "content": [
                {"type": "text", "text": code},
                {"type": "thinking", "text": format_kernel_source("x - 1")},
            ],
        }
    ],
    "api response": lambda code: {"choices": [{"index": 0, "message": create_message("assistant", code)}]},
    "gemini": lambda code: {"candidates": [{"content": {"role": "model", "parts": [{"text": code}]}}]},
    "json string": lambda code: json.dumps([create_message("assistant", code)]),
    "list of one string": lambda code: [code],
}


@pytest.mark.parametrize("name", ["a.parquet", "a.jsonl", "a.json", "a.csv"])
@pytest.mark.parametrize("layout", CHATS)
def test_chat_yields_last_assistant_kernel(tmp_path, name, layout):
    rows = [{"python_code": MODULE, "completion": CHATS[layout](kernel)} for kernel in KERNELS]
    assert get_kernel_texts(read_pairs(tmp_path, name, ENCODERS[name](rows))) == KERNELS


def test_empty_final_answer_does_not_fall_back_on_earlier_attempt(tmp_path):
    chat = [create_message("assistant", KERNELS[0]), {"role": "assistant", "content": ""}]
    (pair,) = read_pairs(tmp_path, "a.json", json.dumps([{"python_code": MODULE, "completion": chat}]))
    assert "completion is empty" in pair.problem.text


def test_single_chat_column_takes_reference_from_user_message(tmp_path):
    altered = format_reference_source("return 3 * x") + format_kernel_source("3 * x")
    example = [
        create_message("user", format_reference_source("return x")),
        create_message("assistant", KERNELS[1]),
    ]
    row = {"messages": [*example, create_message("user", MODULE), create_message("assistant", altered)]}
    (pair,) = read_pairs(tmp_path, "a.jsonl", encode_json_lines([row]))
    assert [source.text.lstrip("\n") for source in pair.sources] == [MODULE, altered]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ([create_message("user", KERNELS[0])], "a chat with no assistant message"),
        (KERNELS[:2], "a list of 2 values"),
        (f"<think>\n```python\n{KERNELS[0]}```\nHowever,", "reasoning with no answer"),
        ({"draft": KERNELS[0]}, "dict"),
    ],
)
def test_cell_without_one_answer_is_a_row_error(tmp_path, cell, cause):
    rows = [{"python_code": MODULE, "completion": cell}, ROWS[1]]
    invalid, valid = read_pairs(tmp_path, "a.json", json.dumps(rows))
    assert f"Row 1 of a.json has no code in completion, but {cause}" in invalid.problem.text
    assert valid.problem is None


def transpose_rows(rows):
    return {name: [row[name] for row in rows] for name in rows[0]}


DOCUMENTS = {
    "splits": {"dev": ROWS[:1], "empty": [], "holdout": ROWS[1:]},
    "known and other split": {"data": ROWS[:2], "extra": ROWS[2:]},
    "splits with metadata": {"code": 200, "authors": [{"name": "a"}], "train": ROWS[:1], "test": ROWS[1:]},
    "nested splits": {"info": {"version": 1}, "data": {"train": ROWS[:1], "test": ROWS[1:]}},
    "splits of columns": {"train": transpose_rows(ROWS[:1]), "test": transpose_rows(ROWS[1:])},
    "splits keyed by id": {"level1": {"a": ROWS[0]}, "level2": {"a": ROWS[1], "b": ROWS[2]}},
    "numbered groups": {"1": ROWS[:1], "2": ROWS[1:]},
    "columns with metadata": {"version": 2, **transpose_rows(ROWS)},
    "columns of chats": {"python_code": [MODULE] * 3, "completion": list(map(CHATS["sharegpt"], KERNELS))},
    "pandas with labels": json.loads(pandas.DataFrame(ROWS, index=list("abc")).to_json()),
    "pandas index": json.loads(pandas.DataFrame(ROWS).to_json(orient="index")),
    "pandas table": json.loads(pandas.DataFrame(ROWS).to_json(orient="table")),
}


@pytest.mark.parametrize("indent", [None, 0, 2])
@pytest.mark.parametrize("layout", DOCUMENTS)
def test_json_layout_yields_every_row(tmp_path, layout, indent):
    pairs = read_pairs(tmp_path, "a.json", json.dumps(DOCUMENTS[layout], indent=indent))
    assert get_kernel_texts(pairs) == KERNELS
    assert len({pair.row for pair in pairs}) == len(KERNELS)


@pytest.mark.parametrize(
    "document",
    [
        {"python_code": {"1": MODULE}, "completion": {"1": KERNELS[0], "2": KERNELS[1]}},
        {"columns": ["python_code", "completion"], "data": [[MODULE, KERNELS[0]], [MODULE]]},
        {"train": ROWS[:1], "test": [{"python_code": "", "completion": ""}]},
        {"a": ROWS[0], "b": None},
        {"rows": [{"row_idx": 0, "row": ROWS[0]}, {"row_idx": 1, "row": ROWS[1], "truncated_cells": ["a"]}]},
    ],
)
def test_incomplete_json_row_is_an_error_row(tmp_path, document):
    assert get_kernel_texts(read_pairs(tmp_path, "a.json", json.dumps(document))) == [KERNELS[0], None]


def test_comment_removal_leaves_multiline_json_strings_intact(tmp_path):
    kernel = f'{KERNELS[0]}SOURCE = """\n#define SLOPE 2\n// note\n"""\n'
    text = json.dumps([{"python_code": MODULE, "completion": kernel}]).replace("\\n", "\n")
    assert get_kernel_texts(read_pairs(tmp_path, "a.json", f"// exported\n{text}")) == [kernel]


LATIN_1_LINES = encode_json_lines(ROWS * 100) + b'{"name": "caf\xe9"}\n'
INVALID_UTF_8 = pyarrow.array([b"def caf\xe9"]).view(pyarrow.string())


def encode_table(table):
    pyarrow.parquet.write_table(table, buffer := io.BytesIO())
    return buffer.getvalue()


INVALID_FILES = {
    "latin1.jsonl": (LATIN_1_LINES, "not UTF-8 text, near .*caf"),
    "latin1.jsonl.gz": (gzip.compress(LATIN_1_LINES), "not UTF-8"),
    "latin1.json": (b'[{"python_code": "\xe9"}]', "not UTF-8"),
    "latin1.tsv": (b"python_code\n\xe9\n", "not UTF-8"),
    "latin1.parquet": (encode_table(pyarrow.table({"kernel": INVALID_UTF_8})), "not UTF-8"),
    "utf16.jsonl": (encode_json_lines(ROWS).decode().encode("utf-16-le"), "not UTF-8"),
    "latin1.py": (format_pair_source().encode() + b"# caf\xe9\n", "not UTF-8"),
    "utf16.py": (format_pair_source().encode("utf-16-le"), "not UTF-8"),
    "truncated.jsonl.gz": (gzip.compress(encode_json_lines(ROWS))[:-20], "not a valid gzip file"),
    "plain.jsonl.gz": (encode_json_lines(ROWS), "not a valid gzip file"),
    "long_column.json": (
        json.dumps({"python_code": [MODULE], "kernel": KERNELS}),
        "python_code has 1 values",
    ),
    "repeated_id.json": (
        f'{{"a": {json.dumps(ROWS[0])}, "a": {json.dumps(ROWS[1])}}}',
        "repeats the key 'a'",
    ),
    "repeated.csv": ("python_code,kernel,kernel\na,b,c\n", "more than one column named kernel"),
    "similar_names.json": (json.dumps([ROWS[0] | {"Completion": KERNELS[1]}]), "completion and Completion"),
}


@pytest.mark.parametrize("name", INVALID_FILES)
def test_ambiguous_or_undecodable_file_is_rejected(tmp_path, name):
    content, cause = INVALID_FILES[name]
    with pytest.raises(InputError, match=f"{name} .*{cause}"):
        read_pairs(tmp_path, name, content)


def test_size_limit_applies_to_decompressed_text(tmp_path, monkeypatch):
    monkeypatch.setattr(text_tables, "MAX_FILE_BYTES", 10_000)
    with pytest.raises(InputError, match="is larger than"):
        read_pairs(tmp_path, "a.jsonl.gz", ENCODERS["a.jsonl.gz"](ROWS * 20))
