"""Writes files atomically, and validates output paths."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from kernelpair.model.errors import InputError

if TYPE_CHECKING:
    from kernelpair.model.result import Result


def check_writable(path: Path) -> None:
    target = path.resolve()
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: the directory {target.parent} does not exist.")
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is not a regular file.")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: the directory is read-only.")


def check_not_an_input(path: Path, inputs: Iterable[str]) -> None:
    if path.exists() and path.resolve() in {Path(file).resolve() for file in set(inputs)}:
        raise InputError(f"{path} is one of the inputs, and would be overwritten. Choose another name.")


def iter_with_overwrite_check(results: Iterable["Result"], path: Path) -> Iterator["Result"]:
    """Yield `results`, and raise `InputError` at the first one that has `path` as an input file.

    A writer inside `open_atomic(path)` then leaves the file unchanged.
    """
    for result in results:
        check_not_an_input(path, result.pair.files)
        yield result


@contextmanager
def open_atomic(path: Path, encoding: str = "utf-8") -> Iterator[TextIO]:
    check_writable(path)
    target = path.resolve()
    temporary_path = target.with_name(f".kernelpair-{secrets.token_hex(6)}.tmp")
    try:
        with temporary_path.open("x", encoding=encoding, errors="backslashreplace", newline="") as file:
            if target.exists():
                shutil.copymode(target, temporary_path)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        temporary_path.unlink(missing_ok=True)


def create_directory(directory: Path) -> None:
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create {directory}: {error.strerror}.") from error


def find_unused_path(directory: Path, stem: str, suffix: str) -> Path:
    """Return a path in `directory` that does not exist, because the user may have edited an earlier file."""
    create_directory(directory)
    candidates = (
        directory / (f"{stem}_{number}{suffix}" if number > 1 else f"{stem}{suffix}") for number in count(1)
    )
    return next(candidate for candidate in candidates if not candidate.exists())
