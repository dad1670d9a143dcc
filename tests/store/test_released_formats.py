"""Tests that data stored by f04b50f loads with every field.

`tests/data/versions/create_f04b50f.py` wrote the fixtures.
"""

import gzip
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import zlib
from contextlib import closing
from dataclasses import dataclass, is_dataclass
from enum import Enum
from pathlib import Path
from typing import get_args, get_type_hints

import pytest

from kernelpair.formats.entries import Origin
from kernelpair.model.result import Result
from kernelpair.reporting.result_summary import ResultSummary, summarize_result
from kernelpair.store import history, revisions, schema
from kernelpair.store.database import get_history_path
from kernelpair.store.job_records import compute_resume_key, read_job_records, restore_entries
from kernelpair.store.records import JobRecord, SavedOptions
from kernelpair.store.report import read_report
from kernelpair.store.saved_options import read_saved_options
from kernelpair.store.schema import STORED_KEYS, SchemaError, compact_codec, full_codec, get_stored_keys
from support import DATA

ROOT = Path("/proc/self/cwd")
MODIFIED_AT_S = 1_700_000_000
SWEEP_RUN, TUNING_RUN, UNFINISHED_RUN = 3, 4, 7
RELEASED_ENUM_VALUES = {
    *("correct", "incorrect", "suspect", "unverified", "error", "crashed", "timeout"),
    *("kernel", "reference", "environment", "kernelpair", "passed", "failed", "skipped"),
    *("loading", "compiling", "checking", "waiting", "timing", "inspecting", "tuning"),
    *("code", "graph", "compiled", "live", "absent", "cupti", "events"),
    *("reference_tf32", "compile", "max_autotune", "reference_graph", "kernel_graph", "baseline"),
    *("running", "agrees", "pruned", "wrong"),
}


@pytest.fixture(autouse=True)
def released_files(tmp_path, isolated_home, monkeypatch):
    directory = shutil.copytree(DATA / "versions/f04b50f", tmp_path / "project")
    for path in directory.iterdir():
        os.utime(path, (MODIFIED_AT_S, MODIFIED_AT_S))
    for path in directory.glob("*.gz"):
        (isolated_home / path.stem).write_bytes(gzip.decompress(path.read_bytes()))
    shutil.copy(directory / "answers.json", isolated_home)
    monkeypatch.chdir(directory)


def query_history(query):
    with closing(sqlite3.connect(get_history_path())) as database:
        return database.execute(query).fetchall()


def list_leaves(value, path=()):
    if not (isinstance(value, dict | list) and value):
        return [(path, value)]
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return [leaf for key, item in items for leaf in list_leaves(item, (*path, key))]


def assert_fields_preserved(stored_text, loaded, annotation=None):
    """Assert that serializing `loaded` reproduces each key and value of `stored_text`.

    Additional keys are allowed.
    """
    rewritten = dict(list_leaves(json.loads(full_codec.dumps(loaded, annotation))))
    stored = dict(list_leaves(json.loads(stored_text)))
    assert {path: rewritten.get(path, "missing") for path in stored} == stored


def find_stored_types():
    visited_types, pending = set(), [Result, ResultSummary, Origin, JobRecord, SavedOptions]
    while pending:
        if (annotation := pending.pop()) not in visited_types:
            visited_types.add(annotation)
            pending += (
                get_type_hints(annotation).values() if is_dataclass(annotation) else get_args(annotation)
            )
    return visited_types


def test_history_results_keep_every_field():
    rows = query_history("SELECT run, position, brief, body FROM slots JOIN results ON result = id")
    assert len(rows) == 23
    for run_id, position, summary_json, body in rows:
        stored = history.get_stored_results(run_id)[position]
        assert_fields_preserved(summary_json, stored.summary)
        assert_fields_preserved(zlib.decompress(body), history.load_result(stored))


def test_history_runs_keep_every_field():
    for run_id, settings, origins in query_history("SELECT id, settings, origins FROM runs"):
        assert_fields_preserved(settings, history.get_run_info(run_id).settings)
        assert_fields_preserved(origins, compact_codec.loads(origins, list[Origin]), list[Origin])
        texts = query_history(f"SELECT plan FROM slots WHERE run = {run_id} ORDER BY position")
        for (text,), record in zip(texts, read_job_records(run_id), strict=True):
            assert json.loads(compact_codec.dumps(record)) == json.loads(text)


def test_report_keeps_every_field(isolated_home):
    stored_results = json.loads((isolated_home / "report.json").read_text())["results"]
    results = read_report(isolated_home / "report.json")
    assert results == [result for run in history.runs()[::-1] for result in history.iter_run_results(run.id)]
    for stored, result in zip(stored_results, results, strict=True):
        assert_fields_preserved(json.dumps(stored), result)


def test_saved_options_keep_every_field():
    options = read_saved_options()
    assert_fields_preserved(Path("answers.json").read_text(), options)
    assert [each.host for each in options.recent_hosts] == ["gpu-box"]


def test_pin_sweep_and_tuning_are_found():
    file = str(ROOT / "pair.py")
    assert revisions.get_pinned_revision(file).run == 1
    assert [each.run for each in revisions.get_latest_sweep(file)] == [SWEEP_RUN] * 12
    (tuned,) = history.iter_run_results(TUNING_RUN)
    assert sorted(each.config["BLOCK"] for each in tuned.attempts) == [128, 256, 512]


def test_resume_keys_are_unchanged():
    for run_id, key in query_history("SELECT id, key FROM runs"):
        assert compute_resume_key(restore_entries(run_id), history.get_run_info(run_id).settings) == key


def test_reference_digests_are_unchanged():
    """A changed digest would prevent comparing a new result with a pinned one."""
    stored = [each for run in history.runs() for each in history.get_stored_results(run.id).values()]
    expected = [each.summary.reference_digest for each in stored]
    assert [summarize_result(history.load_result(each)).reference_digest for each in stored] == expected
    assert len(set(expected)) > 10


def test_unfinished_batch_resumes():
    finished = history.get_stored_results(UNFINISHED_RUN)
    command = ["-m", "kernelpair.cli", "run", ROOT / "rows.jsonl", "--device", "cpu", "--resume"]
    assert subprocess.run([sys.executable, *command], check=False).returncode == 1
    stored = history.get_stored_results(UNFINISHED_RUN)
    assert {position: stored[position] for position in finished} == finished
    assert [each.summary.verdict for each in stored.values()] == ["correct", "incorrect", "correct"] * 2


@pytest.mark.parametrize(
    ("script", "expected_text"),
    [("reproducer_plain.py", "Tensor-likes are not close"), ("reproducer_api.py", "incorrect")],
)
def test_saved_reproducer_fails_until_the_kernel_is_repaired(script, expected_text):
    def run_script():
        return subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)

    process = run_script()
    assert (process.returncode, expected_text in process.stdout + process.stderr) == (1, True), process.stderr
    Path(script).write_text(Path(script).read_text().replace("tl.abs(x)", "x"))
    assert run_script().returncode == 0


def test_schema_covers_every_stored_class():
    classes = set(filter(is_dataclass, find_stored_types()))
    assert classes == STORED_KEYS.keys()
    for cls in classes:
        keys = list(get_stored_keys(cls).values())
        assert len(set(keys)) == len(keys)


def test_released_enum_values_still_exist():
    enums = [each for each in find_stored_types() if isinstance(each, type) and issubclass(each, Enum)]
    assert {member.value for each in enums for member in each} >= RELEASED_ENUM_VALUES


def test_renamed_attribute_needs_a_schema_entry(monkeypatch):
    @dataclass
    class Record:
        timeout_s: float = 0

    monkeypatch.setitem(schema.STORED_KEYS, Record, "limit")
    with pytest.raises(SchemaError, match="timeout_s"):
        compact_codec.loads('{"limit": 5}', Record)
    monkeypatch.setitem(schema.STORED_KEYS, Record, "limit=timeout_s")
    assert compact_codec.loads('{"limit": 5}', Record) == Record(5)
