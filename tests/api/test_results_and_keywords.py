"""The truth value and type of the API's results, and the errors for invalid keywords."""

import inspect
from dataclasses import replace
from functools import partial

import pytest

from kernelpair import api
from kernelpair.cli.run import run
from kernelpair.examples import RECORDING
from kernelpair.model.options import BatchOptions, PairOptions, get_declarations
from kernelpair.model.outcome import Outcome, Verdict
from kernelpair.model.setup import Setup
from support import (
    format_pair_source,
    format_reference_source,
    read_rows,
    replay_recording,
    write_dataset,
    write_files,
)


def create_result(verdict):
    return replace(api.read_report(RECORDING)[0], outcome=Outcome(verdict, None, "A reason."), timing=None)


@pytest.mark.parametrize("verdict", Verdict)
def test_result_is_true_only_if_correct(verdict):
    result = create_result(verdict)
    assert (result.verdict, bool(result)) == (verdict, verdict == "correct")


def test_comparison_includes_falsy_result(tmp_path):
    correct, incorrect = create_result(Verdict.CORRECT), create_result(Verdict.INCORRECT)
    assert api.compare(incorrect, correct)
    comparisons = api.compare(correct, incorrect)
    assert not comparisons
    assert (comparisons[0].finding, comparisons[0].new.verdict) == ("verdict got worse", "incorrect")
    assert "correct → incorrect" in repr(comparisons)
    api.write_comparison(comparisons, tmp_path / "out.csv")
    assert read_rows(tmp_path / "out.csv")[0]["new_verdict"] == "incorrect"


def test_incorrect_kernel_is_falsy_in_profile_sweep_and_revisions(isolated_home, tmp_path):
    (path,) = write_files(tmp_path, {"pair.py": format_pair_source("3 * x")})
    assert not api.profile(path, device="cpu", inspect=False)
    (revision,) = api.revisions(path)
    assert (revision.result.verdict, bool(revision.result)) == ("incorrect", False)
    points = api.sweep(path, axes=100, sizes=8, device="cpu")
    assert (len(points), bool(points)) == (1, False)


FUNCTIONS = [
    partial(api.profile, "pair.py"),
    partial(api.profile_all, "pair.py"),
    partial(api.watch, "pair.py"),
    partial(api.compare, RECORDING, RECORDING),
    partial(api.sweep, "pair.py"),
    partial(api.tune, "pair.py"),
]


@pytest.mark.parametrize("call", FUNCTIONS, ids=lambda call: call.func.__name__)
def test_unknown_keyword_names_function_and_closest_keyword(call):
    expected = rf"^{call.func.__name__}\(\) has no keyword 'dtpye'. Did you mean 'dtype'\?$"
    with pytest.raises(api.InputError, match=expected):
        call(dtpye="float16")
    with pytest.raises(TypeError, match=r"It accepts .*kernel_entry"):
        call(zzz=None)


@pytest.mark.parametrize(
    ("keyword", "value"), [("timeout", "5"), ("seed", -1), ("limit", -1), ("columns", ["a"])]
)
def test_invalid_keyword_value_is_named(tmp_path, keyword, value):
    with pytest.raises(api.InputError, match=f"^{keyword} must be"):
        api.profile_all(*write_files(tmp_path, {"pair.py": format_pair_source()}), **{keyword: value})


def test_row_id_string_selects_one_row(isolated_home, tmp_path):
    with replay_recording():
        results = api.profile_all(write_dataset(tmp_path / "rows.jsonl", 13), rows="12")
    assert [result.pair.row for result in results] == ["12"]


def test_skipped_file_emits_warning(isolated_home, tmp_path):
    paths = write_files(tmp_path, {"module.py": format_reference_source(), "kernel.py": b"\n\n# caf\xe9"})
    with replay_recording(), pytest.warns(UserWarning, match="kernel.py is not UTF-8"):
        api.profile_all(*paths)


def test_entry_for_live_object_is_rejected():
    with pytest.raises(api.InputError, match="'fused' needs a source file"):
        api.profile(abs, abs, "4", kernel_entry="fused")


def test_every_option_is_an_api_keyword_and_a_flag():
    keys = get_declarations(BatchOptions).keys()
    assert keys <= inspect.signature(api.profile_all).parameters.keys()
    assert keys <= {parameter.name for parameter in run.params}
    assert get_declarations(PairOptions).keys() == vars(Setup()).keys() - {"inputs", "resize"}
