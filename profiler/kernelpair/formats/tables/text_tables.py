"""Reads text tables. One pass finds the columns and spools the rows to disk to limit memory use."""

import gzip
import marshal
import os
import tempfile
import weakref
import zlib
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from kernelpair.formats.tables.table import Rows, check_row_count
from kernelpair.model.errors import InputError

MAX_FILE_BYTES = 8 * 2**30
MAX_RECORD_BYTES = 2**30
"""The limit for text that is held in memory at once: a line, a CSV cell or a JSON document."""

Record = dict[str, object] | str
"""A row, or the error message for an unreadable row."""


class TextTable:
    def __init__(self, path: Path, records: Iterable[Record]) -> None:
        self._offsets = array("q", [0])
        self._errors_by_index: dict[int, str] = {}
        columns: dict[str, None] = {}
        try:
            with tempfile.TemporaryFile() as spool:
                for index, record in enumerate(records):
                    check_row_count(path, index + 1)
                    if isinstance(record, str):
                        self._errors_by_index[index], record = record, {}
                    columns |= dict.fromkeys(record)
                    self._offsets.append(self._offsets[-1] + spool.write(marshal.dumps(record)))
                self._descriptor = os.dup(spool.fileno())
        except OSError as error:
            raise InputError(f"Cannot copy {path.name} to a temporary file: {error.strerror}.") from error
        except ValueError as error:  # marshal's nesting limit
            raise InputError(f"{path.name} has a row that is nested too deeply.") from error
        weakref.finalize(self, os.close, self._descriptor)
        self.columns = list(columns)
        self._row_count = len(self._offsets) - 1
        if self._errors_by_index and not columns:
            raise InputError(f"{path.name} has no readable row: {self._errors_by_index[0]}.")

    def filter_columns(self, columns: Sequence[str], predicate: Callable[[object], bool]) -> set[str]:
        unmatched = set(columns)
        for index in range(self._row_count):
            if not unmatched:
                break
            record = self._read_record(index)
            unmatched -= {name for name, cell in record.items() if name in unmatched and predicate(cell)}
        return set(columns) - unmatched

    def read_rows(self, label_columns: Sequence[str], code_columns: Sequence[str]) -> Rows:
        labels: dict[str, list[object]] = {column: [] for column in label_columns}
        for record in map(self._read_record, range(self._row_count)) if label_columns else ():
            for column, values in labels.items():
                values.append(record.get(column))
        return Rows(
            labels,
            self._row_count,
            lambda index: list(map(self._read_record(index).get, code_columns)),
            self._errors_by_index,
        )

    def _read_record(self, index: int) -> dict[str, object]:
        start, end = self._offsets[index : index + 2]
        record: dict[str, object] = marshal.loads(os.pread(self._descriptor, end - start, start))
        return record


def read_lines(path: Path) -> Iterator[str]:
    """Yield the lines of a UTF-8 file, which may be gzipped, with their line endings."""
    open_file = gzip.open if path.suffix.lower() == ".gz" else open
    size_error = InputError(f"{path.name} is larger than {MAX_FILE_BYTES >> 30} GiB. Save it as Parquet.")
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise size_error
        with open_file(path, "rt", encoding="utf-8-sig", newline="") as file:
            character_count = 0
            while line := file.readline(MAX_RECORD_BYTES):
                if not character_count and "\0" in line[:4]:  # UTF-16 or UTF-32 with no byte-order mark
                    raise InputError(f"{path.name} is not UTF-8 text. Save it as UTF-8.")
                if len(line) == MAX_RECORD_BYTES:
                    raise InputError(f"{path.name} has a line of over 1 GiB. Save it as Parquet.")
                if (character_count := character_count + len(line)) > MAX_FILE_BYTES:
                    raise size_error
                yield line
    except UnicodeDecodeError as error:
        context = error.object[max(0, error.start - 20) : error.end + 20]
        raise InputError(f"{path.name} is not UTF-8 text, near {context!r}. Save it as UTF-8.") from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path.name} is not a valid gzip file: {error}.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path.name}: {error.strerror}.") from error
