"""Tests applying a patch to the user's file, and saving a dataset row as source files."""

from dataclasses import replace

import pytest

from kernelpair.api import InputError, apply_patch, read_report, save_files, save_patch
from kernelpair.examples import RECORDING
from kernelpair.formats.discover import discover
from kernelpair.formats.text import read_source
from kernelpair.model.timing import Series
from kernelpair.model.tuning import BestConfig, SourceEdit, Tuning
from support import DATA

CODE = "# café\ndef f():\n    k[g](BLOCK=256)\n"


def create_tuned_result(path):
    before = read_source(path)
    winner = BestConfig(
        {"BLOCK": 64}, (SourceEdit(before, before.text.replace("256", "64")),), Series((2,)), Series((1,))
    )
    return replace(read_report(RECORDING)[0], tuning=Tuning("k", winner=winner))


@pytest.mark.parametrize(
    "data",
    [
        CODE.encode(),
        CODE.replace("\n", "\r\n").encode("utf-8-sig"),
        f"# coding: latin-1\n{CODE}".encode("latin-1"),
        f"Here it is:\n```python\n{CODE}```\nEnjoy".encode(),
        CODE.rstrip().encode(),
    ],
)
def test_patch_preserves_all_other_bytes(tmp_path, data):
    (path := tmp_path / "k.py").write_bytes(data)
    apply_patch(create_tuned_result(path))
    assert path.read_bytes() == data.replace(b"256", b"64")


def test_patch_is_not_applied_to_file_edited_after_tuning(tmp_path):
    (path := tmp_path / "k.py").write_text(CODE)
    result = create_tuned_result(path)
    path.write_text(CODE + "mine = 1\n")
    with pytest.raises(InputError, match="has changed since"):
        apply_patch(result)
    save_patch(result, tmp_path / "k.patch")
    assert (path.read_text(), "+    k[g](BLOCK=64)\n" in (tmp_path / "k.patch").read_text()) == (
        CODE + "mine = 1\n",
        True,
    )


@pytest.mark.parametrize(
    "dataset", sorted((DATA / "kernelbook").glob("*.parquet")), ids=lambda path: path.name
)
def test_dataset_row_saved_as_files_loads_as_same_pair(tmp_path, dataset):
    def get_program_fields(pair):
        return [(each.source.text, each.entry, each.kind) for each in (pair.reference, pair.kernel)]

    for entry in discover([dataset]).entries:
        (saved,) = discover(save_files(entry.read(), tmp_path)).entries
        assert get_program_fields(saved.read()) == get_program_fields(entry.read())
