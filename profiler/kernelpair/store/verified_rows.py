"""Writes a copy of a dataset that contains only its verified and repaired rows."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from enum import StrEnum
from itertools import islice
from pathlib import Path
from typing import Any

from kernelpair.formats.cells import CellError
from kernelpair.formats.columns import detect_columns
from kernelpair.formats.datasets import extract_code, open_table
from kernelpair.formats.tables.table import Table
from kernelpair.model.errors import InputError
from kernelpair.model.outcome import Verdict
from kernelpair.model.pair import DatasetCell, Side
from kernelpair.model.result import Result
from kernelpair.store.atomic import check_not_an_input, open_atomic

ADDED_COLUMNS = ("kernelpair_status", "kernelpair_checked_on", "kernelpair_changes")
BATCH_ROWS = 256

Row = dict[str, Any]


class RowStatus(StrEnum):
    VERIFIED = "verified"
    REPAIRED = "mended"
    WRAPPER_UNCHECKED = "wrapper unchecked"
    FAILED = "not verified"


def get_row_status(result: Result) -> RowStatus:
    if result.repair:
        return RowStatus.REPAIRED
    if not (result.outcome and result.outcome.verdict is Verdict.CORRECT):
        return RowStatus.FAILED
    return RowStatus.WRAPPER_UNCHECKED if result.pair.unchecked_wrapper else RowStatus.VERIFIED


def write_verified(
    results: Iterable[Result], path: Path | str, *, with_unchecked: bool = False
) -> Counter[RowStatus]:
    """Write the verified and repaired rows to `path`, with all their columns.

    Return the number of rows with each status, including those that were not written.
    """
    stripped_results = (replace(result, kernels=(), timing=None, samples=(), log="") for result in results)
    latest_results = {
        (result.pair.file, result.pair.cell.index): result for result in stripped_results if result.pair.cell
    }
    files = {file for file, _ in latest_results}
    if len(files) != 1:
        raise InputError(f"results must come from exactly one dataset, got {len(files)}.")
    dataset, path = Path(files.pop()), Path(path)
    check_not_an_input(path, [str(dataset)])
    if not (write := _WRITERS.get(path.suffix.lower())):
        raise InputError(f"Cannot write {path.name}: its name must end in {', '.join(_WRITERS)}.")
    included_statuses = {RowStatus.VERIFIED, RowStatus.REPAIRED}
    if with_unchecked:
        included_statuses.add(RowStatus.WRAPPER_UNCHECKED)
    included_results = [
        result for _, result in sorted(latest_results.items()) if get_row_status(result) in included_statuses
    ]
    cells = [result.pair.cell for result in included_results if result.pair.cell]
    table = open_table(
        dataset, list({name for cell in cells for name in (cell.reference_column, cell.column)})
    )
    _check_no_column_was_ignored(table, cells, dataset)
    columns = [name for name in table.columns if name not in ADDED_COLUMNS]
    rows = table.read_rows([], columns)

    def build_row(result: Result) -> Row:
        pair, cell = result.pair, result.pair.cell
        assert cell is not None
        row = dict(zip(columns, rows.read_code(cell.index), strict=True)) if cell.index < rows.count else {}
        for side, column in zip(Side, (cell.reference_column, cell.column), strict=True):
            if column and not _contains_source(row.get(column), side, pair.get_program(side).source.text):
                raise InputError(f"Row {result.pair.row} of {dataset.name} has changed since it was checked.")
        repair = result.repair
        added_values = (
            get_row_status(result).value,
            result.device.checked_on,
            "; ".join(repair.changes) if repair else "",
        )
        return (
            row
            | ({cell.column: repair.source.text} if repair else {})
            | dict(zip(ADDED_COLUMNS, added_values, strict=True))
        )

    write(map(build_row, included_results), columns, dataset, path)
    return Counter(map(get_row_status, latest_results.values()))


def _check_no_column_was_ignored(table: Table, cells: list[DatasetCell], dataset: Path) -> None:
    """Raise `InputError` if a generated kernel or another reference replaced the rows' own code."""
    used_columns = {(cell.reference_column, cell.column) for cell in cells}
    if all(map(all, used_columns)):
        return
    detected = detect_columns(table) or ("", "")
    for used in used_columns:
        for used_column, column in zip(used, detected, strict=True):
            if column and not used_column and column not in used:
                raise InputError(
                    f"The rows of {dataset.name} were checked without their column {column}, so they are not "
                    f"verified. Run it again with --columns {','.join(detected)}."
                )


def _contains_source(cell: object, side: Side, text: str) -> bool:
    try:
        return extract_code(cell, side) == text
    except CellError:
        return False


def format_status_counts(counts: Counter[RowStatus]) -> str:
    return ", ".join(f"{counts[status]:,} {status}" for status in RowStatus if counts[status])


def _write_parquet(rows: Iterator[Row], columns: list[str], dataset: Path, path: Path) -> None:
    import pyarrow
    import pyarrow.parquet

    try:
        if dataset.suffix.lower() == ".parquet":
            source_schema = pyarrow.parquet.read_schema(dataset)
        else:
            source_schema = pyarrow.Table.from_pylist(
                all_rows := list(rows) or [dict.fromkeys(columns)]
            ).schema
            rows = iter([row for row in all_rows if ADDED_COLUMNS[0] in row])
        schema = pyarrow.schema(
            [*map(source_schema.field, columns), *((name, pyarrow.string()) for name in ADDED_COLUMNS)]
        )
        with open_atomic(path) as file, pyarrow.parquet.ParquetWriter(file.buffer, schema) as writer:
            while batch := list(islice(rows, BATCH_ROWS)):
                writer.write_table(pyarrow.Table.from_pylist(batch, schema))
    except pyarrow.ArrowException as error:
        raise InputError(
            f"These rows cannot be converted to Parquet ({error}). Write .jsonl instead."
        ) from error


def _write_json_lines(rows: Iterator[Row], columns: list[str], dataset: Path, path: Path) -> None:
    with open_atomic(path) as file:
        file.writelines(json.dumps(row, default=str) + "\n" for row in rows)


_WRITERS: dict[str, Callable[[Iterator[Row], list[str], Path, Path], None]] = {
    ".parquet": _write_parquet,
    ".jsonl": _write_json_lines,
}
