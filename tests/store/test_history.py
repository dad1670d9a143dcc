import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial
from itertools import islice
from types import SimpleNamespace

import pytest

from kernelpair.api import InputError, SetupError, overview, read_report, results_of, runs, write_csv
from kernelpair.engine.engine import Engine
from kernelpair.formats.discover import discover
from kernelpair.model.events import Finished
from kernelpair.model.settings import Settings
from kernelpair.store import history
from kernelpair.store.database import VERSION, get_history_path
from kernelpair.store.job_records import restore_entries
from kernelpair.store.report import is_report
from kernelpair.store.run import begin_or_reopen_run, begin_run, reopen_run
from support import (
    DATA,
    decompress_data_file,
    format_pair_source,
    read_rows,
    replay_recording,
    write_dataset,
    write_files,
)

pytestmark = pytest.mark.usefixtures("isolated_home")


def run_pending_pairs(run, pair_count=None):
    with (
        replay_recording(),
        closing(run.record(Engine().run(run.iter_pending_pairs(), run.settings))) as events,
    ):
        return [
            event.result
            for event in islice((event for event in events if isinstance(event, Finished)), pair_count)
        ]


def make_run(path, pair_count=None, settings=Settings(), resume=False):  # noqa: B008
    with begin_or_reopen_run(discover([path]).entries, settings, resume=resume) as run:
        return run, run_pending_pairs(run, pair_count)


@pytest.fixture
def dataset(tmp_path):
    return write_dataset(tmp_path / "rows ünd '; DROP TABLE runs.jsonl", 10)


def test_results_round_trip(dataset):
    run, results = make_run(dataset)
    assert list(history.iter_run_results(run.id)) == results
    assert [(each.title, each.progress) for each in runs()] == [(dataset.name, "10")]
    assert get_history_path().stat().st_mode & 0o077 == 0


def test_resumed_run_executes_only_pending_pairs(dataset):
    run, first_results = make_run(dataset, 4)
    unfinished = history.find_latest_unfinished_run()
    with reopen_run(unfinished.id, restore_entries(unfinished.id)) as resumed_run:
        second_results = run_pending_pairs(resumed_run)
    assert (resumed_run.id, list(resumed_run.iter_results())) == (run.id, first_results + second_results)
    assert [result.pair.row for result in first_results + second_results] == list(map(str, range(10)))
    assert history.find_latest_unfinished_run() is None


def test_different_settings_start_new_run(dataset):
    make_run(dataset, 4)
    assert len(make_run(dataset, settings=Settings(seed=1), resume=True)[1]) == 10
    assert len(make_run(dataset, resume=True)[1]) == 6


def test_edited_pair_is_rerun_and_old_result_is_kept(dataset):
    run, first_results = make_run(dataset, 4)
    lines = dataset.read_text().split("\n")
    lines[2] = lines[2].replace("x + x", "x + x + 0")
    dataset.write_text("\n".join(lines))
    resumed_run, second_results = make_run(dataset, resume=True)
    assert [result.pair.row for result in second_results] == ["2", *"456789"]
    assert list(history.iter_run_results(run.id)) == first_results
    assert history.find_latest_unfinished_run() is None
    history.delete_runs([run.id])
    assert len(list(resumed_run.iter_results())) == 10


def test_missing_dataset_loses_no_results(dataset):
    run, first_results = make_run(dataset, 4)
    dataset.rename(moved_path := dataset.with_name("moved"))
    entries = restore_entries(run.id)
    assert entries[3].read() == first_results[3].pair
    with pytest.raises(InputError, match="no longer exists"), reopen_run(run.id, entries):
        pass
    moved_path.rename(dataset)
    assert len(make_run(dataset, resume=True)[1]) == 6


def test_active_run_is_not_resumed_deleted_or_pruned(dataset):
    make_run(dataset)
    with begin_run(entries := discover([dataset]).entries, Settings()) as run:
        run_pending_pairs(run, 1)
        for operation in (
            reopen_run(run.id, entries).__enter__,
            partial(history.delete_runs, [run.id]),
            history.clear_caches,
        ):
            with pytest.raises(InputError, match="still running"):
                operation()
        assert (history.find_latest_unfinished_run(), history.prune_runs(1), history.prune_runs(0)) == (
            None,
            0,
            1,
        )
    size_before_bytes = history.get_history_bytes()
    assert (history.prune_runs(0), runs()) == (1, [])
    assert history.get_history_bytes() < size_before_bytes


def test_concurrent_processes_share_new_history(dataset):
    code = (
        "import sys, support; from kernelpair.api import profile_all\n"
        "with support.replay_recording(): [profile_all(sys.argv[1]) for _ in range(3)]"
    )
    processes = [subprocess.Popen([sys.executable, "-c", code, dataset], cwd=DATA.parent) for _ in range(4)]
    assert [process.wait() for process in processes] == [0] * 4
    assert [(run.done, len(history.get_stored_results(run.id))) for run in runs()] == [(10, 10)] * 12


def test_full_disk_is_reported_and_stored_results_are_kept(dataset, monkeypatch):
    run, first_results = make_run(dataset, 3)
    connect = sqlite3.connect

    def connect_to_full_disk(*args, **kwargs):
        (database := connect(*args, **kwargs)).execute("PRAGMA max_page_count = 1")
        return database

    with monkeypatch.context() as patch, pytest.raises(SetupError, match="is full"):
        patch.setattr(sqlite3, "connect", connect_to_full_disk)
        make_run(dataset, resume=True)
    assert list(history.iter_run_results(run.id))[:3] == first_results
    assert len(make_run(dataset, resume=True)[0].stored) == 10


def test_full_disk_is_not_stored_as_pair_failure(engine, tmp_path, monkeypatch):
    entries = discover(
        write_files(tmp_path, {"k.py": format_pair_source(forward="raise OSError(28, 'No space')")})
    ).entries
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=0))
    with pytest.raises(SetupError, match="is full"), begin_run(entries, Settings("cpu")) as run:
        list(run.record(engine.run(run.iter_pending_pairs(), run.settings)))
    assert runs() == []


def test_newer_or_corrupt_history_is_rejected_unmodified(dataset):
    make_run(dataset)
    with closing(sqlite3.connect(get_history_path())) as database:
        database.execute(f"PRAGMA user_version = {VERSION + 1}")
    for content, expected_message in (
        (get_history_path().read_bytes(), "Update kernelpair"),
        (b"text" * 99, "not a database"),
    ):
        get_history_path().write_bytes(content)
        with pytest.raises(SetupError, match=expected_message):
            make_run(dataset)
        assert get_history_path().read_bytes() == content


def test_version_1_history_and_report_load(tmp_path, isolated_home):
    decompress_data_file("history_1.sqlite", isolated_home, "versions").rename(get_history_path())
    (run,) = runs()
    assert (run.title, run.progress, len(restore_entries(run.id))) == ("rows.jsonl", "4 of 6", 6)
    results = list(results_of(run.id))
    assert list(map(vars, results)) == list(
        map(vars, read_report(decompress_data_file("report_1.json", tmp_path, "versions")))
    )
    assert [each.summary.gpu_speedup for each in history.get_stored_results(run.id).values()] == [
        result.gpu_speedup for result in results
    ]
    assert overview(results).verdicts == {"correct": 3, "incorrect": 1}
    write_csv(results, tmp_path / "out.csv")
    assert [row["name"] for row in read_rows(tmp_path / "out.csv")] == [f"Layer{index}" for index in range(4)]


def test_report_loads_with_reordered_keys(tmp_path):
    path = decompress_data_file("report_1.json", tmp_path, "versions")
    results = read_report(path)
    path.write_text(json.dumps(dict(reversed(json.loads(path.read_text()).items())), indent=2))
    assert (is_report(path), read_report(path)) == (True, results)
