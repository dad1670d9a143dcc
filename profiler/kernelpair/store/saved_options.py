"""Saves what the user enters in the window's dialogs to `answers.json`, so that each is shown only once."""

import json
from pathlib import Path

from cattrs import BaseValidationError

from kernelpair.formats.entries import Entry
from kernelpair.formats.search import Columns
from kernelpair.model.errors import InputError
from kernelpair.model.execution_host import ExecutionHost
from kernelpair.model.paths import get_home_directory
from kernelpair.store.atomic import create_directory, open_atomic
from kernelpair.store.records import SavedOptions
from kernelpair.store.schema import compact_codec

MAX_RECENT_HOSTS = 6


def read_saved_options() -> SavedOptions:
    try:
        return compact_codec.loads(_get_path().read_bytes(), SavedOptions)
    except (FileNotFoundError, NotADirectoryError):
        return SavedOptions()
    except (OSError, ValueError, TypeError, BaseValidationError) as error:
        raise InputError(f"{_get_path()} cannot be read. Repair or delete it.") from error


def apply_saved_setup(options: SavedOptions, entry: Entry) -> Entry:
    setup = options.setups.get(_get_entry_key(entry))
    return entry if setup is None else entry.apply_setup(setup)


def save_setup(entry: Entry) -> None:
    options = read_saved_options()
    options.setups[_get_entry_key(entry)] = entry.setup
    _write_options(options)


def save_columns(dataset: Path, columns: Columns) -> None:
    options = read_saved_options()
    options.columns[dataset] = columns
    _write_options(options)


def save_recent_host(host: ExecutionHost) -> None:
    options = read_saved_options()
    if host not in options.recent_hosts:
        options.recent_hosts = [*options.recent_hosts, host][-MAX_RECENT_HOSTS:]
        _write_options(options)


def _write_options(options: SavedOptions) -> None:
    create_directory(get_home_directory())
    with open_atomic(_get_path()) as file:
        json.dump(compact_codec.unstructure(options), file, indent=1)


def _get_entry_key(entry: Entry) -> str:
    return "\n".join(filter(None, (entry.file, entry.row, entry.reference_file)))


def _get_path() -> Path:
    return get_home_directory() / "answers.json"
