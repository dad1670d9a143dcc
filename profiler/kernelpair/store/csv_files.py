"""Writes CSV files for spreadsheets and pandas. User-supplied text is escaped against formula injection."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from kernelpair.analysis.regression import Comparison
from kernelpair.model.result import Result
from kernelpair.reporting.csv_tables import details, edit_loop
from kernelpair.reporting.csv_tables.columns import Column, Row
from kernelpair.reporting.csv_tables.summary import SUMMARY_COLUMNS
from kernelpair.store.atomic import check_not_an_input, iter_with_overwrite_check, open_atomic
from kernelpair.store.revisions import Revision

# Spreadsheets in some locales split at semicolons or tabs, so a cell can also begin after one.
_FORMULA_START = re.compile(r'(^|[;\t\n])(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])')
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")


def write_csv(results: Iterable[Result], path: Path | str) -> None:
    """Write the summary, which has one row for each pair."""
    write_table(path, SUMMARY_COLUMNS, iter_with_overwrite_check(results, Path(path)))


def write_sides(results: Iterable[Result], path: Path | str) -> None:
    _write_result_rows(results, path, details.SIDE_COLUMNS, details.list_side_rows)


def write_samples(results: Iterable[Result], path: Path | str) -> None:
    _write_result_rows(results, path, details.SAMPLE_COLUMNS, details.list_sample_rows)


def write_kernels(results: Iterable[Result], path: Path | str) -> None:
    _write_result_rows(results, path, details.KERNEL_COLUMNS, details.list_kernel_rows)


def write_allocations(results: Iterable[Result], path: Path | str) -> None:
    _write_result_rows(results, path, details.ALLOCATION_COLUMNS, details.list_allocation_rows)


def write_findings(results: Iterable[Result], path: Path | str) -> None:
    _write_result_rows(results, path, details.FINDING_COLUMNS, details.list_finding_rows)


def write_configs(results: Iterable[Result], path: Path | str) -> None:
    _write_result_rows(results, path, edit_loop.CONFIG_COLUMNS, edit_loop.list_config_rows)


def write_sweep(results: Iterable[Result], path: Path | str) -> None:
    write_table(
        path,
        edit_loop.SWEEP_COLUMNS,
        edit_loop.list_sweep_rows(iter_with_overwrite_check(results, Path(path))),
    )


def write_ranking(results: Iterable[Result], path: Path | str) -> None:
    rows = edit_loop.list_ranking_rows(iter_with_overwrite_check(results, Path(path)))
    write_table(path, edit_loop.RANKING_COLUMNS, rows)


def write_revisions(revisions: Iterable[Revision], path: Path | str) -> None:
    def create_row(revision: Revision) -> edit_loop.RevisionRow:
        result = revision.result
        check_not_an_input(Path(path), result.pair.files)
        return edit_loop.RevisionRow(result, revision.stored.summary, revision.run, revision.is_pinned)

    write_table(path, edit_loop.REVISION_COLUMNS, map(create_row, revisions))


def write_comparison(comparisons: Iterable[Comparison], path: Path | str) -> None:
    def list_rows() -> Iterator[Comparison]:
        for comparison in comparisons:
            for result in filter(None, (comparison.old, comparison.new)):
                check_not_an_input(Path(path), result.pair.files)
            yield comparison

    write_table(path, edit_loop.COMPARISON_COLUMNS, list_rows())


def write_table(path: Path | str, columns: Sequence[Column[Row]], rows: Iterable[Row]) -> None:
    # Excel decodes a file as UTF-8 only if it has a byte-order mark.
    with open_atomic(Path(path), encoding="utf-8-sig") as file:
        writer = csv.writer(file)
        writer.writerow(column.name for column in columns)
        writer.writerows([_sanitize_cell(column.getter(row)) for column in columns] for row in rows)


def _write_result_rows(
    results: Iterable[Result],
    path: Path | str,
    columns: Sequence[Column[Row]],
    list_rows: Callable[[Result], Iterable[Row]],
) -> None:
    write_table(
        path,
        columns,
        (row for each in iter_with_overwrite_check(results, Path(path)) for row in list_rows(each)),
    )


def _sanitize_cell(value: object) -> object:
    if isinstance(value, str):
        return _FORMULA_START.sub(r"\1'", _CONTROL_CHARACTER.sub(" ", value))
    return round(value, 4) if isinstance(value, float) else value
