"""Property tests of the readers on generated rows, sources and corrupted files."""

import ast
import csv
import io
import json

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelpair.formats.discover import discover
from kernelpair.formats.text import parse_in_chunks
from kernelpair.model.errors import InputError
from support import DATA, format_kernel_source, format_pair_source, format_reference_source

COMMENTS = st.text("a ,;|\t\"'\\{}[]=µ\U0001f680", max_size=12)
ROWS = st.lists(COMMENTS, min_size=1, max_size=4).map(
    lambda comments: [
        {
            "uuid": 7 * index,
            "python_code": f"{format_reference_source()}# {text}.\n",
            "triton_code": f"# {text}.\n{format_kernel_source()}",
        }
        for index, text in enumerate(comments)
    ]
)


def encode_csv(rows, **dialect):
    writer = csv.DictWriter(text := io.StringIO(), rows[0], **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def encode_parquet(rows):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), data := io.BytesIO(), row_group_size=2)
    return data.getvalue()


WRITERS = {
    "rows.csv": encode_csv,
    "semicolons.csv": lambda rows: b"\xef\xbb\xbf" + encode_csv(rows, delimiter=";", quoting=csv.QUOTE_ALL),
    "rows.tsv": lambda rows: encode_csv(rows, delimiter="\t"),
    "rows.jsonl": lambda rows: "\r\n".join(json.dumps(row, ensure_ascii=False) for row in rows).encode(),
    "rows.json": lambda rows: json.dumps(rows, indent=1).encode(),
    "columns.json": lambda rows: json.dumps({name: [row[name] for row in rows] for name in rows[0]}).encode(),
    "rows.parquet": encode_parquet,
}
VALID_FILES = {
    **{
        name: write([{"python_code": format_reference_source(), "triton_code": format_kernel_source()}] * 3)
        for name, write in WRITERS.items()
    },
    "pair.py": format_pair_source().encode(),
    "output.log": (DATA / "inductor/torch_2_11.log").read_bytes()[:12_000],
}


def read_pairs(directory, name, data):
    (path := directory / name).write_bytes(data)
    return [entry.read() for entry in discover([path]).select_runnable().entries]


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=25)
@given(rows=ROWS)
def test_dataset_preserves_row_ids_and_code(tmp_path_factory, name, rows):
    pairs = read_pairs(tmp_path_factory.mktemp("rows"), name, WRITERS[name](rows))
    assert [(int(pair.row), pair.reference.source.text, pair.kernel.source.text) for pair in pairs] == [
        tuple(row.values()) for row in rows
    ]


@settings(max_examples=40)
@given(
    COMMENTS, st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from(["utf-8", "utf-8-sig"]), st.booleans()
)
def test_source_is_independent_of_encoding_line_endings_and_fences(
    tmp_path_factory, comment, line_ending, encoding, is_fenced
):
    text = f"{format_pair_source()}# {comment}.\n"
    saved = f"Here it is:\n```python\n{text}```\nGood luck!" if is_fenced else text
    (pair,) = read_pairs(
        tmp_path_factory.mktemp("source"), "k.py", saved.replace("\n", line_ending).encode(encoding)
    )
    assert (pair.kernel.entry, pair.kernel.source.text.strip()) == ("ModelNew", text.strip())


@pytest.mark.parametrize("name", VALID_FILES)
@settings(max_examples=60)
@given(
    position=st.floats(0, 1),
    deleted_byte_count=st.sampled_from([0, 1, 9, 10**6]),
    noise=st.binary(max_size=3),
)
def test_corrupted_file_yields_pairs_or_error_with_file_name(
    tmp_path_factory, name, position, deleted_byte_count, noise
):
    data, offset = VALID_FILES[name], int(position * len(VALID_FILES[name]))
    try:
        pairs = read_pairs(
            tmp_path_factory.mktemp("damaged"),
            name,
            data[:offset] + noise + data[offset + deleted_byte_count :],
        )
    except InputError as error:
        assert name in str(error)
    else:
        assert pairs and all(pair.file.endswith(name) for pair in pairs)


@settings(max_examples=25)
@given(
    st.lists(
        st.sampled_from(["\ndef f(): 1\n", "\n@g\n\ndef f(): 2\n", "'''\n\ndef f(\n'''\n", "#" * 6000 + "\n"])
    )
)
def test_chunked_parsing_matches_whole_file_parsing(parts):
    text = "".join(parts)
    statements = [ast.dump(statement) for tree in parse_in_chunks(text) for statement in tree.body]
    assert statements == list(map(ast.dump, ast.parse(text).body))
