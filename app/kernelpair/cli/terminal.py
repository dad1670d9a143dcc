"""Prints text to the terminal, with control characters in user-supplied text escaped."""

import os
import re
from collections.abc import Container, Sequence
from pathlib import Path

import click

EXIT_INTERRUPTED = 130
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_unprintable(text: str) -> str:
    """Escape the characters of `text` that could move the cursor, start a line or reverse the direction."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def print_to_stderr(text: str) -> None:
    click.echo(escape_unprintable(text), err=True)


def print_table(
    headings: Sequence[str], rows: Sequence[Sequence[str]], left_aligned_columns: Container[int] = (0,)
) -> None:
    """Print a table without its empty columns. Only those in `left_aligned_columns` are left-aligned."""
    lines = [list(map(escape_unprintable, line)) for line in (headings, *rows)]
    widths = {
        column_index: max(map(len, column))
        for column_index, column in enumerate(zip(*lines, strict=True))
        if any(column[1:])
    }
    for line_index, line in enumerate(lines):
        cells = (
            f"{line[column_index]:{'<' if column_index in left_aligned_columns else '>'}{width}}"
            for column_index, width in widths.items()
        )
        click.secho("  ".join(cells).rstrip(), dim=not line_index or None)


def format_relative_path(path: str) -> str:
    return path.removeprefix(f"{Path.cwd()}{os.sep}")
