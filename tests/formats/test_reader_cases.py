"""The datasets and directories in `data/readers` get their expected verdicts from real workers."""

from dataclasses import replace

import pytest

from kernelpair.formats.discover import discover
from kernelpair.model.errors import InputError
from kernelpair.store.verified_rows import RowStatus, write_verified
from support import DATA, get_verdict, read_rows, run_entries, run_paths

READERS = DATA / "readers"
EXPECTED = {row["path"]: row["verdicts"].split() for row in read_rows(READERS / "expected.csv")}


@pytest.mark.parametrize("name", [name for name in EXPECTED if EXPECTED[name] != ["refused"]])
def test_case_gets_expected_verdicts(engine, name):
    assert list(map(get_verdict, run_paths(engine, [READERS / name]))) == EXPECTED[name]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("short_column.json", "short_column.json has columns of different lengths: triton_code has 2 values"),
        ("cp1252.csv", "cp1252.csv is not UTF-8 text"),
    ],
)
def test_rejection_names_file_and_cause(name, message):
    with pytest.raises(InputError, match=message):
        discover([READERS / name]).select_runnable()


def test_chat_row_is_exported_only_if_correct(engine, tmp_path):
    results = run_paths(engine, [READERS / "chat_completion.jsonl"])
    counts = write_verified(results, tmp_path / "out.parquet")
    assert counts == {RowStatus.VERIFIED: 1, RowStatus.FAILED: 1}
    (entry,) = discover([tmp_path / "out.parquet"]).entries
    assert entry.read().kernel.source.text == results[0].pair.kernel.source.text


def test_export_rejects_rows_checked_without_their_kernel_column(engine, tmp_path):
    path = READERS / "chat_completion.jsonl"
    (correct,) = run_entries(engine, discover([path]).entries[:1], device="cpu")
    compiled_pair = discover([path], columns=("python_code", "")).entries[1].read()
    with pytest.raises(InputError, match="checked without their column completion"):
        write_verified([replace(correct, pair=compiled_pair)], tmp_path / "out.jsonl")
    assert not (tmp_path / "out.jsonl").exists()
