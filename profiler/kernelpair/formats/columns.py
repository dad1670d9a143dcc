"""Selects the columns of a dataset that contain the reference, the kernel, the name and the id."""

import re
from collections.abc import Sequence
from functools import lru_cache

from kernelpair.formats.cells import contains_code
from kernelpair.formats.search import Columns
from kernelpair.formats.tables.table import Table
from kernelpair.model.errors import InputError

# Each list is in order of preference.
REFERENCE_COLUMNS = [
    "python_code",
    "pytorch_code",
    "torch_code",
    "ref_code",
    "reference_code",
    "original_triton_python_code",
    "module_code",
    "model_code",
    "ref_src",
    "reference",
    "ref",
    "pytorch",
    "module",
    "problem",
    "original_triton_code",
    "code",
]
KERNEL_COLUMNS = [
    "triton_code",
    "optimised_triton_code",
    "optimized_triton_code",
    "custom_code",
    "kernel_code",
    "cuda_code",
    "generated_code",
    "kernel_src",
    "triton_kernel",
    "kernel",
    "triton",
    "submission",
    "solution",
    "completion",
    "completions",
    "response",
    "messages",
    "conversations",
]
NAME_COLUMNS = ["entry_point", "name", "module_name", "problem_name", "task_name", "op_name"]
ID_COLUMNS = ["uuid", "id", "row_id", "sample_key"]
ID_PART_COLUMNS = ["level_id", "level", "task_id", "problem_id", "sample_id"]
MAX_LISTED_COLUMNS = 30

_KERNEL_LABEL_COLUMNS = ("kernel", "triton_kernel", "triton")
"""These columns may contain a kernel's name or a version number instead of code."""
_LABEL = re.compile(r"[\w+-]+(\.\d[\w+-]*)*")


@lru_cache(maxsize=1024)
def normalize_name(column: str) -> str:
    return re.sub(r"[\s-]+", "_", column.strip().lower())


def find_columns(table: Table, names: Sequence[str]) -> list[str]:
    """Return the table's columns that match `names` apart from case and spacing, in the order of `names`."""
    columns_by_name = {normalize_name(column): column for column in table.columns}
    return [columns_by_name[name] for name in names if name in columns_by_name]


def resolve_columns(table: Table, requested: Columns, file_name: str) -> Columns:
    """Return the table's spelling of the columns that the user named."""

    def resolve_column(name: str) -> str:
        if not name or name in table.columns:
            return name
        if matches := find_columns(table, [normalize_name(name)]):
            return matches[0]
        column_list = ", ".join(table.columns[:MAX_LISTED_COLUMNS])
        raise InputError(f"{file_name} has no column {name}. It has {column_list}.")

    return resolve_column(requested[0]), resolve_column(requested[1])


def detect_columns(table: Table) -> Columns | None:
    """Return the reference and kernel columns, based on all rows, or None if the user must choose."""
    references, kernels = find_columns(table, REFERENCE_COLUMNS), find_columns(table, KERNEL_COLUMNS)
    if references and kernels and all("code" in column.lower() for column in (references[0], kernels[0])):
        return references[0], kernels[0]
    code_columns = table.filter_columns(references + kernels, contains_code)
    reference, kernel = (
        next((name for name in names if name in code_columns), "") for names in (references, kernels)
    )
    if reference and kernel:
        return reference, kernel
    unknown_columns = [column for column in table.columns if column not in references + kernels]
    if len(code_columns) != 1 or table.filter_columns(unknown_columns, contains_code):
        return None
    # A code column is selected even if all its cells are empty, or the other would be checked without it.
    reference = reference or next(
        (name for name in references if re.search(r".(code|src)$", name.lower())), ""
    )
    return reference, kernel or next(
        (column for column in kernels if not _contains_only_labels(table, column)), ""
    )


def check_unique_columns(table: Table, columns: Columns, file_name: str) -> None:
    """Raise if a detected column's normalized name is not unique, as with `Triton Code` and `triton_code`."""
    for column in filter(None, columns):
        duplicates = [other for other in table.columns if normalize_name(other) == normalize_name(column)]
        if len(duplicates) > 1:
            raise InputError(f"{file_name} has the columns {' and '.join(duplicates)}. Rename one of them.")


def _contains_only_labels(table: Table, column: str) -> bool:
    def is_label(cell: object) -> bool:
        return cell is not None and _LABEL.fullmatch(str(cell).strip()) is not None

    def is_other_text(cell: object) -> bool:
        return bool(cell and str(cell).strip()) and not is_label(cell)

    return (
        normalize_name(column) in _KERNEL_LABEL_COLUMNS
        and bool(table.filter_columns([column], is_label))
        and not table.filter_columns([column], is_other_text)
    )
