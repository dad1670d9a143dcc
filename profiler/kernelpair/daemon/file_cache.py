"""Caches the user's files on a remote host by content, and recreates the client's directory layout."""

import hashlib
import json
import shutil
import tempfile
import threading
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from kernelpair.model.errors import InputError
from kernelpair.model.pair import Pair, Source
from kernelpair.model.paths import get_cache_directory
from kernelpair.model.setup import parse_tensor_file
from kernelpair.protocol.client_messages import FileChunk, SubmitJob

MAX_COPIED_BYTES = 2**20


class FileCache:
    def __init__(self, root: Path) -> None:
        self._root, self._cache_directory = root, get_cache_directory() / "files"
        self._json_encoded_root = json.dumps(str(root))[1:-1].encode()
        self._transfers: dict[str, tuple[IO[bytes], Any]] = {}
        self._installed: dict[str, object] = {}
        self._transfer_finished = threading.Condition()

    def prepare_missing_files(self, offer: SubmitJob) -> list[str]:
        """Return the digests of `offer` that are neither cached nor in transit, and open their files."""
        self._cache_directory.mkdir(0o700, parents=True, exist_ok=True)
        missing_digests = [
            digest
            for digest in set(offer.files.values())
            if not (digest in self._transfers or (self._cache_directory / digest).exists())
        ]
        for digest in missing_digests:
            temporary_file = tempfile.NamedTemporaryFile(dir=self._cache_directory)  # noqa: SIM115 (see `receive_chunk`)
            self._transfers[digest] = temporary_file, hashlib.sha256()
        return missing_digests

    def receive_chunk(self, chunk: FileChunk) -> None:
        temporary_file, hasher = self._transfers[chunk.digest]
        temporary_file.write(chunk.data)
        hasher.update(chunk.data)
        if chunk.data:
            return
        with temporary_file, self._transfer_finished:
            temporary_file.flush()
            if (
                hasher.hexdigest() == chunk.digest
                and not (cached_path := self._cache_directory / chunk.digest).exists()
            ):
                Path(temporary_file.name).chmod(0o400)
                cached_path.hardlink_to(temporary_file.name)
            del self._transfers[chunk.digest]
            self._transfer_finished.notify_all()

    def wait_for_files(self, offer: SubmitJob, timeout_s: float) -> bool:
        with self._transfer_finished:
            return self._transfer_finished.wait_for(
                lambda: not any(digest in self._transfers for digest in offer.files.values()), timeout_s
            )

    def clear(self) -> None:
        """Delete the installed files, so that a file which the user has deleted cannot be imported."""
        shutil.rmtree(self._root, ignore_errors=True)
        self._installed = {}

    def close(self) -> None:
        for temporary_file, _ in list(self._transfers.values()):
            temporary_file.close()

    def install_files(self, offer: SubmitJob) -> Pair:
        """Install the files of `offer` under the root directory, and return its pair with remapped paths."""
        for path, digest in offer.files.items():
            if not (cached_path := self._cache_directory / digest).exists():
                raise InputError(f"{path} changed while it was being sent. Run it again.")
            if destination := self._prepare_destination(path, digest):
                # A copy has a new modification time, which makes ninja rebuild it.
                is_small = cached_path.stat().st_size <= MAX_COPIED_BYTES
                shutil.copyfile(cached_path, destination) if is_small else destination.symlink_to(cached_path)
        for source in (source for source in offer.pair.sources if source.path not in offer.files):
            if source.path.startswith("/") and (
                destination := self._prepare_destination(source.path, source)
            ):
                destination.write_text(source.text, "utf-8", "backslashreplace")
        return self._remap_pair(offer.pair)

    def restore_client_paths(self, line: bytes) -> bytes:
        """Remove the root directory from all paths in the JSON `line`, including messages and tracebacks."""
        return line.replace(self._json_encoded_root, b"")

    def _prepare_destination(self, path: str, content: object) -> Path | None:
        """Clear and return the destination of `path`, or return None if it already holds `content`."""
        if self._installed.get(path) == content:
            return None
        self._installed[path], destination = content, Path(self._remap_path(path))
        destination.parent.mkdir(parents=True, exist_ok=True)
        destination.unlink(missing_ok=True)
        return destination

    def _remap_path(self, path: str) -> str:
        return f"{self._root}{path}" if path.startswith("/") else path

    def _remap_pair(self, pair: Pair) -> Pair:
        def remap_spec(original: str) -> str:
            return self._remap_path(original) if parse_tensor_file(original) else original

        return replace(
            pair.map_sources(lambda original: Source(self._remap_path(original.path), original.text)),
            setup=replace(
                pair.setup,
                inputs=tuple(map(remap_spec, pair.setup.inputs)),
                weights=remap_spec(pair.setup.weights),
            ),
            payload=self._remap_path(pair.payload),
            libraries={
                self._remap_path(path) if path in self._installed else path: digest
                for path, digest in pair.libraries.items()
            },
            import_directories=tuple(map(self._remap_path, pair.import_directories)),
            baseline=pair.baseline and self._remap_pair(pair.baseline),
        )
