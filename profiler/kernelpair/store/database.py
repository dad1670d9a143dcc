"""The history's SQLite database: its schema, migrations, connections and error messages."""

import shlex
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path

from cattrs import BaseValidationError

from kernelpair.model.errors import SetupError
from kernelpair.model.paths import get_home_directory
from kernelpair.store.atomic import create_directory, find_unused_path

BUSY_TIMEOUT_S = 60
_CORRUPTION_ERROR_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
"""`SQLITE_ERROR` is a missing table or malformed JSON."""
_MIGRATION_1 = (
    """CREATE TABLE runs (
        id INTEGER PRIMARY KEY AUTOINCREMENT, started_at TEXT NOT NULL, title TEXT NOT NULL,
        key TEXT NOT NULL, settings TEXT NOT NULL, total INTEGER NOT NULL, done INTEGER NOT NULL,
        origins TEXT NOT NULL)""",
    "CREATE TABLE results (id INTEGER PRIMARY KEY AUTOINCREMENT, brief TEXT NOT NULL, body BLOB NOT NULL)",
    # One slot per pair of a run. A slot has at most one result, which prevents duplicates.
    """CREATE TABLE slots (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, position INTEGER NOT NULL,
        result INTEGER REFERENCES results, plan TEXT NOT NULL, PRIMARY KEY (run, position))""",
    "CREATE INDEX slots_by_result ON slots (result)",
)
_MIGRATION_2 = (
    "CREATE TABLE pins (result INTEGER PRIMARY KEY REFERENCES results ON DELETE CASCADE)",
    "CREATE INDEX slots_by_pair ON slots (json_extract(plan, '$.file'), json_extract(plan, '$.row'))",
)
_MIGRATIONS = (_MIGRATION_1, _MIGRATION_2)
"""The migration at index N upgrades the schema from version N to N + 1."""
VERSION = len(_MIGRATIONS)


def get_history_path() -> Path:
    return get_home_directory() / "history.sqlite"


@contextmanager
def open_database() -> Iterator[sqlite3.Connection]:
    """Yield a connection that uses a rollback journal, because WAL is unsafe in a shared home directory."""
    create_directory(get_home_directory())
    with suppress(OSError):  # the file contains the user's sources, so only its owner may read it
        get_history_path().touch(0o600, exist_ok=False)
    try:
        with closing(
            sqlite3.connect(get_history_path(), timeout=BUSY_TIMEOUT_S, isolation_level=None)
        ) as database:
            database.execute("PRAGMA foreign_keys = ON")
            if (version := _get_schema_version(database)) > VERSION:
                raise SetupError(
                    f"{get_history_path()} is a version {version} history, and this kernelpair reads version "
                    f"{VERSION}. Update kernelpair, or set KERNELPAIR_HOME to another directory."
                )
            if version < VERSION:
                _upgrade_schema(database)
            yield database
    except sqlite3.DatabaseError as error:
        raise _convert_database_error(error) from error


@contextmanager
def translate_decode_errors() -> Iterator[None]:
    """Report a stored value that cannot be decoded as corruption. SQLite has no checksums to detect it."""
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, zlib.error, BaseValidationError) as error:
        raise _create_corruption_error(f"a stored record cannot be decoded ({error})") from error


def check_integrity() -> None:
    """Raise `SetupError` if an existing history cannot be used. This reads the whole file."""
    if get_history_path().exists():
        with open_database() as database:
            if (status := database.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise _create_corruption_error(status.splitlines()[-1])
            database.execute("SELECT 1 FROM runs, results, slots, pins LIMIT 0")


@contextmanager
def open_transaction() -> Iterator[sqlite3.Connection]:
    """Yield a connection in a write transaction, which is atomic and is durable once the block exits."""
    with open_database() as database, database:
        database.execute("BEGIN IMMEDIATE")
        yield database


def create_disk_full_error(directory: Path) -> SetupError:
    return SetupError(
        f"The disk of {directory} is full. Finished results are kept: free disk space, then resume the run."
    )


def _convert_database_error(error: sqlite3.DatabaseError) -> SetupError:
    primary_code = (
        getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
    )  # absent for invalid UTF-8
    if primary_code == sqlite3.SQLITE_FULL:
        return create_disk_full_error(get_home_directory())
    if primary_code in _CORRUPTION_ERROR_CODES:
        return _create_corruption_error(str(error))
    is_locked = primary_code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)
    advice = "Wait for the process that holds the lock" if is_locked else "Check that it is a writable file"
    return SetupError(
        f"The history, {get_history_path()}, cannot be used: {error}. "
        f"{advice}, or set KERNELPAIR_HOME to another directory."
    )


def _create_corruption_error(cause: str) -> SetupError:
    path = get_history_path()
    command = shlex.join(
        ["mv", str(path), str(find_unused_path(path.parent, "history-corrupt", path.suffix))]
    )
    return SetupError(
        f"The history, {path}, is corrupt: {cause}. To start a new one, move it aside with `{command}`, "
        "or set KERNELPAIR_HOME to another directory."
    )


def _get_schema_version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _upgrade_schema(database: sqlite3.Connection) -> None:
    database.execute("PRAGMA auto_vacuum = FULL")  # pruning shrinks the file without needing free space
    with database:
        database.execute("BEGIN IMMEDIATE")
        for statement in chain(
            *_MIGRATIONS[_get_schema_version(database) :]
        ):  # another process may have upgraded it
            database.execute(statement)
        database.execute(f"PRAGMA user_version = {VERSION}")
