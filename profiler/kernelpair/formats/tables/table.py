"""The interface that all dataset file formats implement."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from kernelpair.model.errors import InputError

MAX_ROW_COUNT = 1_000_000


@dataclass(frozen=True)
class Rows:
    labels: dict[str, list[object]]
    """All cells of the name and id columns, by column."""
    count: int
    read_code: Callable[[int], list[object]]
    """Return the code cells of the row at an index. Thread-safe."""
    errors_by_index: dict[int, str] = field(default_factory=dict)


class Table(Protocol):
    @property
    def columns(self) -> Sequence[str]: ...

    def filter_columns(self, columns: Sequence[str], predicate: Callable[[object], bool]) -> set[str]:
        """Return those of `columns` with a cell that satisfies `predicate`, reading no more than needed."""

    def read_rows(self, label_columns: Sequence[str], code_columns: Sequence[str]) -> Rows: ...


def check_row_count(path: Path, row_count: int) -> None:
    if row_count > MAX_ROW_COUNT:
        raise InputError(f"{path.name} has more than {MAX_ROW_COUNT:,} rows. Split it into smaller files.")
