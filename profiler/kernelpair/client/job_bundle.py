"""Bundles a pair with the files that it needs, for sending to a remote engine."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from kernelpair.formats.dependencies import find_dependencies
from kernelpair.formats.fingerprints import get_file_fingerprint
from kernelpair.formats.text import read_source
from kernelpair.model.errors import InputError
from kernelpair.model.pair import Pair, Problem
from kernelpair.protocol.client_messages import FileChunk, SubmitJob

CHUNK_BYTES = 2**19


@dataclass(frozen=True)
class BundledFile:
    path: Path
    digest: str
    data: bytes | None
    """The contents of a small file, kept so that a later save cannot change what was offered."""
    text: str | None

    def iter_chunks(self) -> Iterator[FileChunk]:
        """Yield the contents and then an empty chunk.

        After a read error the contents are truncated, and the remote host rejects them by their digest.
        """
        if self.data:
            yield FileChunk(self.digest, self.data)
        elif self.data is None:
            with suppress(OSError), self.path.open("rb") as file:
                yield from (
                    FileChunk(self.digest, data) for data in iter(lambda: file.read(CHUNK_BYTES), b"")
                )
        yield FileChunk(self.digest, b"")


@dataclass(frozen=True)
class JobBundle:
    job: int
    pair: Pair
    files: dict[str, BundledFile] | None = None
    """None if the engine reads the local file system."""
    import_directories: tuple[str, ...] = ()

    @property
    def offer(self) -> SubmitJob:
        pair = (
            replace(self.pair, import_directories=self.import_directories)
            if self.import_directories
            else self.pair
        )
        return SubmitJob(pair, {path: file.digest for path, file in (self.files or {}).items()})


def create_job_bundle(job: int, pair: Pair) -> JobBundle:
    """Bundle `pair`. If a file cannot be read, set the pair's `problem`, so that it still gets a verdict."""
    try:
        pair_dependencies, *baseline_dependencies = (
            find_dependencies(item) for item in (pair, pair.baseline) if item
        )
        paths = pair_dependencies.files.union(*(item.files for item in baseline_dependencies))
        return JobBundle(
            job,
            pair,
            {str(path): _read_file(path, get_file_fingerprint(path)) for path in paths},
            tuple(map(str, sorted(pair_dependencies.import_directories))),
        )
    except (InputError, OSError) as error:
        return JobBundle(job, replace(pair, problem=Problem(f"The pair's files cannot be sent. {error}")), {})


@lru_cache(maxsize=512)
def _read_file(path: Path, stamp: object) -> BundledFile:
    text = None
    with suppress(InputError):
        text = read_source(path).text if path.suffix == ".py" else None
    if path.stat().st_size <= CHUNK_BYTES:
        data = path.read_bytes()
        return BundledFile(path, hashlib.sha256(data).hexdigest(), data, text)
    with path.open("rb") as file:
        return BundledFile(path, hashlib.file_digest(file, "sha256").hexdigest(), None, text)
