"""Reads the rows of a CSV or TSV file."""

import csv
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, islice

from kernelpair.formats.tables.text_tables import MAX_RECORD_BYTES, Record
from kernelpair.model.errors import InputError

HEADER_SEARCH_LINES = 20


def read_csv_records(
    lines: Iterator[str], file_name: str, is_known: Callable[[str], bool]
) -> Iterator[Record]:
    """Yield each row. `is_known` returns whether kernelpair uses the column with a given name."""
    csv.field_size_limit(MAX_RECORD_BYTES)
    leading_lines = list(islice(lines, HEADER_SEARCH_LINES))
    header_index, delimiter = _find_header(leading_lines, is_known)
    table_lines = chain(leading_lines[header_index:], lines)
    reader = csv.reader(table_lines, delimiter=delimiter, skipinitialspace=True)
    try:
        header = [name.strip() for name in next(reader, [])]
        if duplicates := [name for name, count in Counter(header).items() if count > 1 and is_known(name)]:
            raise InputError(
                f"{file_name} has more than one column named {duplicates[0]}. Rename one of them."
            )
        line_count = reader.line_num
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                line_number = header_index + line_count + 1
                yield f"line {line_number} has {len(cells)} cells, and the header {len(header)}"
            elif any(cell.strip() for cell in cells) and cells not in (header, ["```"]):
                yield dict(zip(header, cells, strict=False))
            line_count = reader.line_num
    except csv.Error as error:
        line_number = header_index + reader.line_num
        raise InputError(f"{file_name} is not valid CSV at line {line_number}: {error}.") from error


def _find_header(lines: list[str], is_known: Callable[[str], bool]) -> tuple[int, str]:
    """Return the index and delimiter of the line with most known columns, else the first with only names."""

    def score_header(candidate: tuple[int, str]) -> tuple[int, bool, int]:
        index, delimiter = candidate
        cells = [cell.strip() for cell in next(csv.reader([lines[index]], delimiter=delimiter), [])]
        names = [cell for cell in cells if cell.replace(" ", "_").replace("-", "_").isidentifier()]
        return sum(map(is_known, names)), len(names) > 1 and len(names) == len(cells), -index

    candidates = [(index, delimiter) for index in range(len(lines)) for delimiter in ",;\t|"]
    return max(candidates, key=score_header, default=(0, ","))
