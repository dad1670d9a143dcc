"""Records an active run in the history. Each result is committed before its event is yielded."""

import json
import shutil
import tempfile
import zlib
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from kernelpair.formats.entries import Entry, Origin
from kernelpair.formats.fingerprints import has_modified_imports
from kernelpair.model.errors import InputError, KernelpairError
from kernelpair.model.events import Event, Finished
from kernelpair.model.outcome import Verdict
from kernelpair.model.pair import Pair
from kernelpair.model.paths import get_home_directory
from kernelpair.model.result import Result
from kernelpair.model.settings import Settings
from kernelpair.reporting.result_summary import summarize_result
from kernelpair.store import history
from kernelpair.store.database import create_disk_full_error, open_transaction
from kernelpair.store.history import StoredResult
from kernelpair.store.job_records import (
    compute_resume_key,
    create_job_records,
    format_run_title,
    get_origins,
    read_job_records,
)
from kernelpair.store.records import JobRecord
from kernelpair.store.schema import compact_codec, full_codec

MIN_FREE_BYTES = 4 * 2**20


@dataclass
class Run:
    id: int
    entries: Sequence[Entry]
    settings: Settings
    stored: dict[int, StoredResult]
    """The finished results, keyed by each pair's index in `entries`."""

    def __post_init__(self) -> None:
        self.pending_indices = [
            position for position in range(len(self.entries)) if position not in self.stored
        ]

    def iter_pending_pairs(self) -> Iterator[Pair]:
        return (self.entries[position].read() for position in self.pending_indices)

    def record(self, events: Generator[Event, None, None]) -> Iterator[Event]:
        """Store the results in `events`, which come from running `iter_pending_pairs()`.

        In the yielded events, `job` is an index into `entries`.
        """
        with closing(events):
            for event in events if self.pending_indices else ():  # start no workers if no pair is pending
                event = replace(event, job=self.pending_indices[event.job])
                if isinstance(event, Finished):
                    self._store_result(event.job, event.result)
                yield event

    def iter_results(self) -> Iterator[Result]:
        return (history.load_result(self.stored[position]) for position in sorted(self.stored))

    def _store_result(self, position: int, result: Result) -> None:
        summary = summarize_result(result)
        if summary.verdict in (Verdict.ERROR, Verdict.CRASHED):  # compilers fail on a full disk
            for directory in (get_home_directory(), Path(tempfile.gettempdir())):
                if shutil.disk_usage(directory).free < MIN_FREE_BYTES:
                    raise create_disk_full_error(directory)
        body = full_codec.dumps(replace(result, pair=replace(result.pair, payload="")))
        row = compact_codec.dumps(summary), zlib.compress(body.encode(), 3)
        with open_transaction() as database:
            result_id = database.execute("INSERT INTO results (brief, body) VALUES (?, ?)", row).lastrowid
            update_slot = "UPDATE slots SET result = ? WHERE run = ? AND position = ? AND result IS NULL"
            if not (result_id and database.execute(update_slot, (result_id, self.id, position)).rowcount):
                raise InputError(f"Run {self.id} has been changed or deleted by another process.")
            database.execute("UPDATE runs SET done = done + 1 WHERE id = ?", (self.id,))
        self.stored[position] = StoredResult(result_id, summary)


@contextmanager
def begin_run(
    entries: Sequence[Entry], settings: Settings, reused_results: Mapping[int, StoredResult] = {}
) -> Iterator[Run]:
    """Add a run to the history and lock it. `reused_results` are the valid results of an earlier run."""
    now, title = datetime.now(UTC).isoformat(timespec="seconds"), json.dumps(format_run_title(entries))
    origins = full_codec.dumps(get_origins(entries), list[Origin])
    row = (
        now,
        title,
        compute_resume_key(entries, settings),
        full_codec.dumps(settings),
        len(entries),
        len(reused_results),
        origins,
    )
    job_records = list(map(compact_codec.dumps, create_job_records(entries)))
    stored = dict(reused_results)
    with ExitStack() as stack:
        with open_transaction() as database:
            run_id = database.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid
            assert run_id is not None
            slots = (
                (
                    run_id,
                    position,
                    reused_results[position].id if position in reused_results else None,
                    job_record,
                )
                for position, job_record in enumerate(job_records)
            )
            database.executemany("INSERT INTO slots VALUES (?, ?, ?, ?)", slots)
            stack.callback(_delete_if_empty, run_id, stored)
            stack.enter_context(history.lock_run(run_id))
        del job_records
        yield Run(run_id, entries, settings, stored)


@contextmanager
def reopen_run(run_id: int, entries: Sequence[Entry]) -> Iterator[Run]:
    """Reopen and lock a run. If a file has changed, begin a new run that shares the still valid results."""
    with history.lock_run(run_id):
        settings, stored = history.get_run_info(run_id).settings, history.get_stored_results(run_id)
        pending_files = {
            entry.file for position, entry in enumerate(entries) if position not in stored and entry.origin
        }
        if pending_files and not any(Path(file).exists() for file in pending_files):
            raise InputError(f"Run {run_id} cannot be resumed: {min(pending_files)} no longer exists.")
        record_pairs = enumerate(zip(read_job_records(run_id), create_job_records(entries), strict=True))
        changed_records = {
            position: old_record
            for position, (old_record, new_record) in record_pairs
            if (old_record.file_stamps, old_record.setup) != (new_record.file_stamps, new_record.setup)
        }
        stale_positions = {
            position
            for position, each in stored.items()
            if each.summary.has_imports and has_modified_imports(history.load_result(each).pair)
        }
        if not (changed_records or stale_positions):
            yield Run(run_id, entries, settings, stored)
            return
        reused_results = {
            position: each
            for position, each in stored.items()
            if position not in stale_positions
            and (
                position not in changed_records
                or _is_result_valid(each, changed_records[position], entries[position])
            )
        }
        with begin_run(entries, settings, reused_results) as run:
            yield run


@contextmanager
def begin_or_reopen_run(entries: Sequence[Entry], settings: Settings, *, resume: bool) -> Iterator[Run]:
    earlier_run = history.find_latest_run(compute_resume_key(entries, settings)) if resume else None
    with reopen_run(earlier_run.id, entries) if earlier_run else begin_run(entries, settings) as run:
        yield run


def _delete_if_empty(run_id: int, stored: Mapping[int, StoredResult]) -> None:
    if not stored:
        with suppress(KernelpairError):
            history.delete_runs([run_id])


def _is_result_valid(stored: StoredResult, record: JobRecord, entry: Entry) -> bool:
    """Return whether `stored` is still valid for `entry`, although a file was modified.

    The file may have been saved unchanged, or with changes only to other rows.
    """
    if entry.setup != record.setup or entry.setup.files:
        return False
    old_pair, new_pair = history.load_result(stored).pair, entry.read()
    generated = replace(new_pair, kernel=old_pair.kernel) if not new_pair.kernel.source.text else new_pair
    return replace(generated, cell=old_pair.cell) == replace(
        old_pair, helpers=new_pair.helpers, libraries=new_pair.libraries, baseline=new_pair.baseline
    )
