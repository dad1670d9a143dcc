"""Reads Parquet files.

Listing reads only the label columns. Code is streamed in batches, since one row group may be the whole file.
"""

import threading
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet

from kernelpair.formats.tables.table import Rows, check_row_count
from kernelpair.model.errors import InputError

BATCH_ROWS = 64
BUFFER_BYTES = 1 << 20


class ParquetTable:
    def __init__(self, path: Path) -> None:
        self._path = path
        with self._translate_errors():
            self._fingerprint = _get_fingerprint(path)
            self._file = pyarrow.parquet.ParquetFile(path, buffer_size=BUFFER_BYTES, pre_buffer=False)
            self.columns: list[str] = self._file.schema_arrow.names
        if duplicates := [name for name, count in Counter(self.columns).items() if count > 1]:
            raise InputError(
                f"{path.name} has more than one column named {duplicates[0]}. Rename one of them."
            )
        metadata = self._file.metadata
        check_row_count(path, metadata.num_rows)
        self._group_offsets = [
            0,
            *accumulate(metadata.row_group(index).num_rows for index in range(metadata.num_row_groups)),
        ]
        self._lock = threading.Lock()
        self._batches: Iterator[Any] = iter(())
        self._batch: Any = None
        self._batch_start = self._batch_end = 0

    def filter_columns(self, columns: Sequence[str], predicate: Callable[[object], bool]) -> set[str]:
        with self._translate_errors():
            return {column for column in columns if any(map(predicate, self._iterate_cells(column)))}

    def read_rows(self, label_columns: Sequence[str], code_columns: Sequence[str]) -> Rows:
        with self._translate_errors():
            labels = self._file.read(list(label_columns), use_threads=False).to_pydict()
        return Rows(labels, self._group_offsets[-1], lambda index: self._read_cells(index, code_columns))

    def _iterate_cells(self, column: str) -> Iterator[object]:
        if not pyarrow.types.is_temporal(self._file.schema_arrow.field(column).type):
            for batch in self._file.iter_batches(BATCH_ROWS, columns=[column], use_threads=False):
                yield from batch[column].to_pylist()

    def _read_cells(self, index: int, columns: Sequence[str]) -> list[object]:
        with self._lock, self._translate_errors():
            if _get_fingerprint(self._path) != self._fingerprint:
                raise InputError(f"{self._path.name} has changed since it was opened. Open it again.")
            group_index = bisect_right(self._group_offsets, index) - 1
            if index < self._batch_start or self._batch_end <= self._group_offsets[group_index]:
                self._batches = self._file.iter_batches(
                    BATCH_ROWS, [group_index], list(columns), use_threads=False
                )
                self._batch_start = self._batch_end = self._group_offsets[group_index]
            while index >= self._batch_end:
                self._batch = next(self._batches)
                self._batch_start, self._batch_end = self._batch_end, self._batch_end + len(self._batch)
            return [self._batch[column][index - self._batch_start].as_py() for column in columns]

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError as error:
            raise InputError(f"{self._path.name} has text that is not UTF-8: {error}.") from error
        except (OSError, ValueError, pyarrow.ArrowException) as error:
            self._batch_start = self._batch_end = 0
            raise InputError(f"{self._path.name} is not a readable Parquet file: {error}") from error


def _get_fingerprint(path: Path) -> tuple[int, int]:
    stat = path.stat()
    return stat.st_size, stat.st_mtime_ns
