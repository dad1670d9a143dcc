"""Reads datasets that have one pair per row, such as KernelBook."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from kernelpair.formats.cells import CellError, extract_answer, extract_prompt
from kernelpair.formats.columns import (
    ID_COLUMNS,
    ID_PART_COLUMNS,
    KERNEL_COLUMNS,
    MAX_LISTED_COLUMNS,
    NAME_COLUMNS,
    REFERENCE_COLUMNS,
    check_unique_columns,
    detect_columns,
    find_columns,
    normalize_name,
    resolve_columns,
)
from kernelpair.formats.entries import Entry
from kernelpair.formats.pair_builder import build_pair
from kernelpair.formats.search import Columns, Search, SourcePart
from kernelpair.formats.source_index import SourceIndex
from kernelpair.formats.tables.csv_records import read_csv_records
from kernelpair.formats.tables.json_records import read_json_records
from kernelpair.formats.tables.table import Rows, Table
from kernelpair.formats.tables.text_tables import TextTable, read_lines
from kernelpair.formats.text import MAX_SOURCE_BYTES, extract_python
from kernelpair.model.errors import InputError
from kernelpair.model.pair import DatasetCell, Pair, ProgramKind, Side, Source
from kernelpair.model.setup import Setup

_TEXT_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv")
SUFFIXES = (".parquet", *_TEXT_SUFFIXES, *(f"{suffix}.gz" for suffix in _TEXT_SUFFIXES))


@dataclass(frozen=True)
class _Dataset:
    path: Path
    rows: Rows
    columns: Columns
    reference_path: Path | None
    """The file given with `--reference`, which replaces the reference column."""


def find_pairs(search: Search) -> None:
    for path in search.take_paths(lambda path: path.name.lower().endswith(SUFFIXES)):
        if path in search.named_paths or not path.name.startswith("_"):
            with search.skip_on_error(path):
                _add_dataset(search, path)


def open_table(path: Path, requested_columns: Sequence[str]) -> Table:
    suffix = _remove_gzip_suffix(path).suffix.lower()
    if suffix == ".parquet":
        from kernelpair.formats.tables.parquet import ParquetTable  # pyarrow is slow to import

        return ParquetTable(path)
    known_columns = {
        *REFERENCE_COLUMNS,
        *KERNEL_COLUMNS,
        *map(normalize_name, filter(None, requested_columns)),
    }
    if is_csv := suffix in (".csv", ".tsv"):
        known_columns |= {*NAME_COLUMNS, *ID_COLUMNS}
    read_records = read_csv_records if is_csv else read_json_records
    records = read_records(read_lines(path), path.name, lambda name: normalize_name(name) in known_columns)
    return TextTable(path, records)


def extract_code(cell: object, side: Side) -> str:
    """Return the source for `side` from `cell`. Raise `CellError` if the cell cannot contain source code."""
    text = (side is Side.REFERENCE and extract_prompt(cell)) or extract_answer(cell)
    if len(text) > MAX_SOURCE_BYTES:
        raise CellError(f"text over the limit of {MAX_SOURCE_BYTES >> 20} MiB")
    if not (code := extract_python(text)).strip() and text.strip("\ufeff").strip():
        raise CellError("reasoning with no answer after it")
    return code


def _add_dataset(search: Search, path: Path) -> None:
    requested_columns = search.columns.get(path)
    table = open_table(path, requested_columns or ())
    if not table.columns:
        raise InputError(f"{path.name} has no rows.")
    if requested_columns:
        columns = resolve_columns(table, requested_columns, path.name)
    elif detected := detect_columns(table):
        check_unique_columns(table, columns := detected, path.name)
    else:
        reason = (
            f"{search.get_display_name(path)} has no columns known to hold code, among "
            f"{', '.join(table.columns[:MAX_LISTED_COLUMNS])}: choose with --columns MODULE,KERNEL."
        )
        search.skip_file(path, reason, tuple(table.columns))
        return
    if search.reference:
        columns = "", columns[1] or columns[0]
    name_columns = find_columns(table, NAME_COLUMNS)[:1]
    id_columns = find_columns(table, ID_COLUMNS)[:1] or find_columns(table, ID_PART_COLUMNS)
    rows = table.read_rows(name_columns + id_columns, list(dict.fromkeys(filter(None, columns))))
    if not rows.count:
        raise InputError(f"{path.name} has no rows.")
    dataset, stem = _Dataset(path, rows, columns, search.reference), _remove_gzip_suffix(path).stem
    reference_file = str(search.reference or "")
    for index, row in enumerate(_build_row_ids(rows, id_columns)):
        name = (name_columns and _format_label(rows.labels[name_columns[0]][index])) or f"{stem} {row}"
        reader = partial(_read_pair, dataset, index, row, name)
        search.discovery.entries.append(Entry(name, str(path), row, reader, reference_file, search.setup))


def _remove_gzip_suffix(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def _format_label(cell: object) -> str:
    """Format an id or name cell. Spreadsheets and columns with missing values store 17 as 17.0."""
    return "" if cell is None else re.sub(r"^(\d+)\.0+$", r"\1", str(cell).strip())


def _build_row_ids(rows: Rows, columns: Sequence[str]) -> list[str]:
    """Return each row's id. A missing or duplicate id is made unique with the row number."""
    ids, seen_ids = [], set()
    for index in range(rows.count):
        row_id = "-".join(filter(None, (_format_label(rows.labels[column][index]) for column in columns)))
        ids.append(
            row_id
            if row_id and row_id not in seen_ids
            else f"{row_id}#{index + 1}"
            if columns
            else str(index + 1)
        )
        seen_ids.add(row_id)
    return ids


def _read_pair(dataset: _Dataset, index: int, row: str, name: str, setup: Setup) -> Pair:
    path, (reference_column, kernel_column) = dataset.path, dataset.columns
    location = f"Row {index + 1} of {path.name}"
    if index in dataset.rows.errors_by_index:
        raise InputError(f"{location} cannot be read: {dataset.rows.errors_by_index[index]}.")
    cells = dict(
        zip(dict.fromkeys(filter(None, dataset.columns)), dataset.rows.read_code(index), strict=True)
    )

    def index_cell(column: str, side: Side, suffix: str = "") -> SourceIndex | None:
        if not column:
            return None
        try:
            return SourceIndex(
                Source(f"{path.name}[{row}].{column}{suffix}", extract_code(cells[column], side))
            )
        except CellError as error:
            raise InputError(f"{location} has no code in {column}, but {error}.") from error

    kernel = index_cell(kernel_column, Side.KERNEL)
    if dataset.reference_path:
        reference: SourceIndex | None = SourcePart(dataset.reference_path).read()
    elif kernel is None or reference_column not in ("", kernel_column):
        reference = index_cell(reference_column, Side.REFERENCE)
    elif _has_prompt(cells[kernel_column]):
        reference_column = kernel_column
        reference = index_cell(reference_column, Side.REFERENCE, ".prompt")
    else:
        reference = None if kernel.is_graph else kernel
    if reference and not kernel and (reference.is_graph or reference.kernel_candidates):
        reference, kernel = None if reference.is_graph else reference, reference
    pair = build_pair(name, str(path), reference, kernel, setup, row)
    kernel_column = "" if pair.kernel.kind is ProgramKind.COMPILED else kernel_column or reference_column
    return replace(pair, cell=DatasetCell(index, kernel_column, reference_column if reference else ""))


def _has_prompt(cell: object) -> bool:
    try:
        return extract_prompt(cell) is not None
    except CellError:
        return False
