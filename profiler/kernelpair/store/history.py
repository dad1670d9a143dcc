"""Reads, locks and deletes the stored runs, and reports the disk usage of the history and the caches."""

import fcntl
import json
import os
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from kernelpair.model.errors import InputError
from kernelpair.model.paths import get_cache_directory, get_home_directory
from kernelpair.model.result import Result
from kernelpair.model.settings import Settings
from kernelpair.reporting.result_summary import ResultSummary
from kernelpair.store.atomic import create_directory
from kernelpair.store.database import (
    get_history_path,
    open_database,
    open_transaction,
    translate_decode_errors,
)
from kernelpair.store.schema import fast_decoder

_COLUMNS = "id, started_at, title, settings, total, done"


class RunActiveError(InputError):
    """A process holds the lock of the run."""


@dataclass(frozen=True)
class RunInfo:
    id: int
    started_at: datetime
    title: str
    settings: Settings
    total: int
    done: int

    @property
    def progress(self) -> str:
        return f"{self.done:,}" if self.done == self.total else f"{self.done:,} of {self.total:,}"

    @property
    def started_at_text(self) -> str:
        return format_local_time(self.started_at)


@dataclass(frozen=True, slots=True)
class StoredResult:
    id: int
    summary: ResultSummary


def format_local_time(timestamp: datetime) -> str:
    return f"{timestamp.astimezone():%Y-%m-%d %H:%M}"


def runs(limit: int = -1) -> list[RunInfo]:
    """Return at most `limit` runs, latest first. A negative `limit` returns all of them."""
    return _query_runs("1", limit)


def get_run_info(run_id: int) -> RunInfo:
    if not (matches := _query_runs("id = ?", 1, min(run_id, 2**62))):
        raise InputError(f"The history has no run {run_id}. See `kernelpair history`.")
    return matches[0]


def find_latest_run(key: str) -> RunInfo | None:
    return next(iter(_query_runs("key = ?", 1, key)), None)


def find_latest_unfinished_run() -> RunInfo | None:
    """Return the latest unfinished batch that is not active and that no later run has superseded."""
    latest_per_key = "id IN (SELECT max(id) FROM runs GROUP BY key)"
    unfinished = _query_runs(f"done < total AND total > 1 AND {latest_per_key}", -1)
    return next((run for run in unfinished if not is_run_active(run.id)), None)


def get_stored_results(run_id: int) -> dict[int, StoredResult]:
    """Return the stored results of the run, keyed by each pair's index in it."""
    query = (
        "SELECT position, id, brief FROM slots JOIN results ON result = id WHERE run = ? ORDER BY position"
    )
    with open_database() as database:
        rows = database.execute(query, (run_id,)).fetchall()
    with translate_decode_errors():
        return {
            position: StoredResult(id_, fast_decoder.loads(summary_json, ResultSummary))
            for position, id_, summary_json in rows
        }


def load_result(stored: StoredResult) -> Result:
    with open_database() as database:
        row = database.execute("SELECT body FROM results WHERE id = ?", (stored.id,)).fetchone()
    if row is None:
        raise InputError("A result has been deleted from the history since it was opened.")
    with translate_decode_errors():
        return fast_decoder.loads(zlib.decompress(row[0]), Result)


def iter_run_results(run_id: int) -> Iterator[Result]:
    """Iterate over the run's results in the order of their pairs, loading one at a time."""
    return map(load_result, get_stored_results(get_run_info(run_id).id).values())


@contextmanager
def lock_run(run_id: int, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
    """Hold the lock of the run. The operating system releases it however this process terminates."""
    create_directory(_get_lock_path(run_id).parent)
    with _get_lock_path(run_id).open("a+") as file:
        try:
            fcntl.flock(file, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RunActiveError(f"Run {run_id} is still running. Stop it first.") from None
        yield


def is_run_active(run_id: int) -> bool:
    try:
        with lock_run(run_id, fcntl.LOCK_SH):
            return False
    except RunActiveError:
        return True


def delete_runs(run_ids: Iterable[int]) -> None:
    with open_transaction() as database:
        for run_id in run_ids:
            with lock_run(run_id):
                database.execute("DELETE FROM runs WHERE id = ?", (run_id,))
                _get_lock_path(run_id).unlink()
        database.execute("DELETE FROM results WHERE NOT EXISTS (SELECT 1 FROM slots WHERE result = id)")


def prune_runs(days: float) -> int:
    """Delete the runs that are at least `days` old, and return their count.

    Runs that are active or contain a pinned baseline are kept.
    """
    now = datetime.now(UTC)
    unpinned = _query_runs("id NOT IN (SELECT run FROM slots JOIN pins USING (result))", -1)
    expired_ids = [
        run.id
        for run in unpinned
        if (now - run.started_at) / timedelta(1) >= days and not is_run_active(run.id)
    ]
    delete_runs(expired_ids)
    return len(expired_ids)


def clear_caches() -> None:
    """Delete the caches, or raise `RunActiveError` during a run, whose pairs would fail on missing files."""
    with open_transaction() as database:  # the write lock prevents a new run from starting
        for (run_id,) in database.execute("SELECT id FROM runs WHERE done < total").fetchall():
            if is_run_active(run_id):
                raise RunActiveError(f"Run {run_id} is still running, and needs the caches.")
        shutil.rmtree(get_cache_directory(), ignore_errors=True)


def get_history_bytes() -> int:
    return get_history_path().stat().st_size if get_history_path().exists() else 0


def get_cache_bytes() -> int:
    total_bytes = 0
    for directory, _, names in os.walk(get_cache_directory()):
        for name in names:
            with suppress(FileNotFoundError):  # a compiler's temporary file
                total_bytes += Path(directory, name).lstat().st_size
    return total_bytes


def _get_lock_path(run_id: int) -> Path:
    return get_home_directory() / "claims" / str(run_id)


def _query_runs(condition: str, limit: int, *values: object) -> list[RunInfo]:
    query = f"SELECT {_COLUMNS} FROM runs WHERE {condition} ORDER BY id DESC LIMIT ?"
    with open_database() as database:
        rows = database.execute(query, (*values, limit)).fetchall()
    with translate_decode_errors():
        return [
            RunInfo(
                id_,
                datetime.fromisoformat(started_at),
                json.loads(title),
                fast_decoder.loads(settings, Settings),
                *counts,
            )
            for id_, started_at, title, settings, *counts in rows
        ]
