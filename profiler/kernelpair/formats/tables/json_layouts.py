"""Finds every row in a JSON document: in lists, in columns, under ids, or in splits of any of these."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from kernelpair.formats.cells import contains_code, is_message
from kernelpair.formats.tables.text_tables import Record
from kernelpair.model.errors import InputError

SPLIT_COLUMN = "split"
JsonObject = dict[str, Any]


@dataclass(frozen=True)
class LayoutReader:
    file_name: str
    is_code_column: Callable[[str], bool]

    def read_records(self, value: object, key: str | None = None) -> Iterator[Record]:
        """`key` is the name of `value` in the enclosing object. It is the id if `value` is one row."""
        if isinstance(value, list):
            for number, item in enumerate(value, 1):
                yield _read_item(item, f"item {number}" + (f" of {key}" if key else ""))
        elif not isinstance(value, dict):
            return
        elif _is_pandas_split(value):
            yield from _read_pandas_split(value["columns"], value["data"])
        elif self._is_row(value):
            yield value if key is None else {"id": key, **value}
        elif self._has_code_column(value):
            yield from self._read_columns(value)
        else:
            yield from self._read_groups(value)

    def _is_row(self, node: JsonObject) -> bool:
        if any(self.is_code_column(name) and _is_code_string(value) for name, value in node.items()):
            return True
        return not (self._has_code_column(node) or any(map(self._contains_rows, node.values())))

    def _has_code_column(self, node: JsonObject) -> bool:
        """Return whether `node` maps a column's name to its cells, of which one is code or a chat."""
        return any(
            _is_code_string(cell) or (isinstance(cell, list) and any(map(is_message, cell)))
            for name, value in node.items()
            for cell in self._get_cells(name, value)
        )

    def _get_cells(self, name: str, value: object) -> list[object]:
        if isinstance(value, dict) and not is_message(value):
            is_column = self.is_code_column(name) or all(index.isdigit() for index in value)
            return list(value.values()) if is_column else []
        return value if isinstance(value, list) else []

    def _contains_rows(self, value: object) -> bool:
        """Return whether `value` is a row or a group of rows, rather than a cell or metadata."""
        if isinstance(value, list):
            rows = [item for item in value if isinstance(item, dict) and not is_message(item)]
            return any(any(map(self.is_code_column, row)) or contains_code(row) for row in rows)
        if not isinstance(value, dict) or is_message(value):
            return False
        return contains_code(value) or any(map(self._contains_rows, value.values()))

    def _read_columns(self, node: JsonObject) -> Iterator[Record]:
        """A column is a list, an object keyed by row index as pandas writes, or one value for all rows."""
        lengths = {name: len(value) for name, value in node.items() if isinstance(value, list)}
        if lengths:
            shortest, longest = min(lengths, key=lengths.__getitem__), max(lengths, key=lengths.__getitem__)
            if lengths[shortest] != lengths[longest]:
                raise InputError(
                    f"{self.file_name} has columns of different lengths: {shortest} has {lengths[shortest]} "
                    f"values, and {longest} has {lengths[longest]}."
                )
            for index in range(lengths[longest]):
                yield {name: value[index] if name in lengths else value for name, value in node.items()}
            return
        for key in dict.fromkeys(key for value in node.values() if isinstance(value, dict) for key in value):
            yield {name: value.get(key) if isinstance(value, dict) else value for name, value in node.items()}

    def _read_groups(self, node: JsonObject) -> Iterator[Record]:
        groups = {name: value for name, value in node.items() if self._contains_rows(value)}
        is_keyed_by_id = any(isinstance(value, dict) and self._is_row(value) for value in groups.values())
        for name, value in node.items():
            if is_keyed_by_id and not isinstance(value, list):
                is_object = isinstance(value, dict)
                yield from self.read_records(value, name) if is_object else [f"{name!r} is not an object"]
            elif name in groups:
                split = {SPLIT_COLUMN: name} if len(groups) > 1 else {}
                for record in self.read_records(value, name):
                    yield record if isinstance(record, str) else split | record


def _is_code_string(value: object) -> bool:
    return isinstance(value, str) and contains_code(value)


def _is_pandas_split(node: JsonObject) -> bool:
    columns, rows = node.get("columns"), node.get("data")
    return isinstance(columns, list) and isinstance(rows, list) and any(isinstance(row, list) for row in rows)


def _read_pandas_split(columns: list[object], rows: list[object]) -> Iterator[Record]:
    for number, row in enumerate(rows, 1):
        if isinstance(row, list) and len(row) == len(columns):
            yield dict(zip(map(str, columns), row, strict=True))
        else:
            yield f"item {number} of data does not have one value for each of the {len(columns)} columns"


def _read_item(item: object, location: str) -> Record:
    if isinstance(item, dict) and "row_idx" in item and "row" in item:  # the Hugging Face viewer's wrapper
        if truncated := item.get("truncated_cells"):
            return f"the Hugging Face viewer truncated its cells {truncated}"
        item = item["row"]
    return item if isinstance(item, dict) else f"{location} is not an object"
