"""The column type of all CSV exports, and the columns that several of them share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from kernelpair.analysis.occupancy import Occupancy
from kernelpair.model.pair import Location, Pair

Row = TypeVar("Row")
Part = TypeVar("Part")


@dataclass(frozen=True)
class Column(Generic[Row]):
    """One CSV column. `name` is public and must not change. `getter` returns None for an empty cell."""

    name: str
    getter: Callable[[Row], object]


def nest_columns(
    get_part: Callable[[Row], Part | None], columns: Iterable[Column[Part]], prefix: str = ""
) -> list[Column[Row]]:
    """Return `columns`, applied to a part of each row. They are empty in a row whose part is None."""

    def nest_column(column: Column[Part]) -> Column[Row]:
        getter = column.getter
        return Column(
            prefix + column.name, lambda row: None if (part := get_part(row)) is None else getter(part)
        )

    return list(map(nest_column, columns))


PAIR_COLUMNS: list[Column[Pair]] = [
    Column("file", lambda pair: pair.file),
    Column("row", lambda pair: pair.row),
    Column("name", lambda pair: pair.name),
]
LOCATION_COLUMNS: list[Column[Location]] = [
    Column("source", lambda location: location.path),
    Column("line", lambda location: location.line),
]
OCCUPANCY_COLUMNS: list[Column[Occupancy]] = [
    Column("theoretical_occupancy_pct", lambda occupancy: occupancy.theoretical_pct),
    Column("occupancy_limiter", lambda occupancy: "|".join(occupancy.limiters)),
]
