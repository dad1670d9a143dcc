"""Detects file modifications by metadata or content digest."""

import hashlib
from contextlib import suppress
from pathlib import Path

from kernelpair.formats.text import read_source
from kernelpair.model.errors import InputError
from kernelpair.model.pair import Pair


def get_file_fingerprint(path: str | Path) -> tuple[int, ...]:
    """Return file metadata that changes on every save, or an empty tuple if `path` is missing."""
    with suppress(OSError, ValueError):
        stat = Path(path).stat()
        return stat.st_size, stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns
    return ()


def compute_file_digest(file: str) -> str:
    with suppress(OSError):
        return hashlib.sha256(Path(file).read_bytes()).hexdigest()[:16]
    return ""


def find_modified_libraries(pair: Pair) -> list[str]:
    return [file for file, digest in pair.libraries.items() if compute_file_digest(file) != digest]


def has_modified_imports(pair: Pair) -> bool:
    """Return whether a helper module or library of `pair` has changed since the pair ran."""
    try:
        on_disk = (source for source in pair.helpers.values() if Path(source.path).is_absolute())
        return bool(find_modified_libraries(pair)) or any(
            read_source(Path(source.path)) != source for source in on_disk
        )
    except InputError:
        return True
