"""Converts a run's entries to the records that the history stores, and back."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from kernelpair.formats.discover import discover
from kernelpair.formats.entries import Entry, Origin, create_entry
from kernelpair.model.errors import InputError
from kernelpair.model.pair import Pair
from kernelpair.model.settings import Settings
from kernelpair.model.setup import Setup
from kernelpair.store.database import open_database, translate_decode_errors
from kernelpair.store.history import StoredResult, get_run_info, get_stored_results, load_result
from kernelpair.store.records import JobRecord
from kernelpair.store.schema import compact_codec


def get_origins(entries: Sequence[Entry]) -> list[Origin]:
    return list({id(entry.origin): entry.origin for entry in entries if entry.origin}.values())


def create_job_records(entries: Sequence[Entry]) -> Iterator[JobRecord]:
    origin_indices = {id(origin): index for index, origin in enumerate(get_origins(entries))}
    get_stamp = cache(_get_file_stamp)
    for entry in entries:
        yield JobRecord(
            entry.name,
            entry.file,
            entry.row,
            entry.reference_file,
            entry.setup,
            tuple(map(get_stamp, filter(None, entry.files))),
            origin_indices.get(id(entry.origin)),
            None if entry.origin else replace(entry.read(), payload=""),
        )


def read_job_records(run_id: int) -> Iterator[JobRecord]:
    query = "SELECT plan FROM slots WHERE run = ? ORDER BY position"
    with open_database() as database:
        rows = database.execute(query, (run_id,)).fetchall()
    return (_decode_job_record(text) for (text,) in rows)


def compute_resume_key(entries: Sequence[Entry], settings: Settings) -> str:
    """Return a digest that is equal for two runs of the same pairs with the same options.

    It is stored, so it is computed from stored keys and must not change between releases.
    """
    digest, format_setup = hashlib.sha256(compact_codec.dumps(settings).encode()), cache(_format_setup)
    for entry in entries:
        digest.update(
            ascii((entry.file, entry.row, entry.reference_file, format_setup(entry.setup))).encode()
        )
    return digest.hexdigest()


def format_run_title(entries: Sequence[Entry]) -> str:
    if entries[0].setup.resize:
        return f"Sweep of {entries[0].name}"
    if len(entries) == 1:
        return entries[0].name
    files = {entry.file for entry in entries}
    with suppress(ValueError):  # a report's paths may be relative
        return Path(os.path.commonpath(list(files))).name or entries[0].name
    return entries[0].name


def restore_entries(run_id: int) -> list[Entry]:
    """Discover the run's pairs again. A finished pair whose file is missing uses its result's sources."""
    with open_database() as database, translate_decode_errors():
        (text,) = database.execute(
            "SELECT origins FROM runs WHERE id = ?", (get_run_info(run_id).id,)
        ).fetchone()
        origins = compact_codec.loads(text, list[Origin])
    discovered, stored = list(map(_discover_entries, origins)), get_stored_results(run_id)
    entries = []
    for position, record in enumerate(read_job_records(run_id)):
        origin_index = record.origin_index or 0
        if record.pair:
            entry = create_entry(record.pair)
        elif current := discovered[origin_index].get((record.file, record.row, record.reference_file)):
            entry = current if current.setup == record.setup else current.apply_setup(record.setup)
        else:
            read_pair: Callable[[Setup], Pair] = partial(_load_stored_pair, stored.get(position), record)
            entry = Entry(
                record.name,
                record.file,
                record.row,
                read_pair,
                record.reference_file,
                record.setup,
                origin=origins[origin_index],
            )
        entries.append(entry)
    return entries


def _decode_job_record(text: str) -> JobRecord:
    with translate_decode_errors():
        return compact_codec.loads(text, JobRecord)


def _format_setup(setup: Setup) -> str:
    parts = []
    for key, value in compact_codec.unstructure(setup).items():
        text = " ".join(value) if isinstance(value, list | tuple) else value
        parts.append(key if value is True else f"{key.replace('_', ' ')} {text}")
    return "; ".join(parts)


def _discover_entries(origin: Origin) -> dict[tuple[str, str, str], Entry]:
    paths = [path for path in origin.paths if path.exists()]
    try:
        entries = discover(paths, origin.reference, origin.setup, origin.columns).entries
    except InputError:
        entries = []
    return {(entry.file, entry.row, entry.reference_file): entry for entry in entries}


def _load_stored_pair(stored: StoredResult | None, record: JobRecord, setup: Setup) -> Pair:
    if stored is None:
        raise InputError(f"{record.name} is no longer in {record.file}.")
    return replace(load_result(stored).pair, setup=setup)


def _get_file_stamp(file: str) -> str:
    with suppress(OSError, ValueError):
        status = Path(file).stat()
        return f"{status.st_size} {status.st_mtime_ns}"
    return ""
