"""Reads the rows of a JSON Lines file or a JSON document."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from kernelpair.formats.tables.json_layouts import LayoutReader
from kernelpair.formats.tables.text_tables import MAX_RECORD_BYTES, Record
from kernelpair.model.errors import InputError

_SAMPLED_LINE_COUNT = 3
_BLANK_OR_COMMENT = re.compile(r"\s*(?:$|//|#|```)")
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]++|\\(?s:.)?)*+(?:"|\Z))|^[ \t]*+(?://|#|```).*', re.MULTILINE)


class _DuplicateKeyError(Exception):
    """A later value would replace an earlier row or cell."""


def read_json_records(
    lines: Iterator[str], file_name: str, is_code_column: Callable[[str], bool]
) -> Iterator[Record]:
    """Yield each row. The format is detected from the content, since JSON Lines is often named `.json`."""
    leading_lines, sampled_lines = [], []
    for line in lines:
        leading_lines.append(line)
        if not _BLANK_OR_COMMENT.match(line):
            sampled_lines.append(line)
            if len(sampled_lines) == _SAMPLED_LINE_COUNT:
                break
    lines = chain(leading_lines, lines)
    if _is_json_lines(sampled_lines):
        for number, line in enumerate(lines, 1):
            if not _BLANK_OR_COMMENT.match(line):
                yield _parse_line(line, number)
        return
    try:
        document = _parse_document(lines, file_name)
        if isinstance(document, dict) and "kernelpair_report" in document:
            raise InputError(f"{file_name} is a kernelpair report. Open it in the window.")
        yield from LayoutReader(file_name, is_code_column).read_records(document)
    except _DuplicateKeyError as error:
        raise InputError(f"{file_name} repeats the key {error} in one object. Rename one of them.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file_name} is not valid JSON: {error}.") from error


def _is_json_lines(lines: list[str]) -> bool:
    """Any one of `lines` may be an invalid row. A document's inner lines are indented or follow a bracket."""
    if len(lines) < 2 or lines[0].lstrip().startswith("[") or re.search(r":\s*\[\s*$", lines[0][-100:]):
        return False
    return any(line.startswith("{") and isinstance(_parse_line(line, 0), dict) for line in lines)


def _parse_line(line: str, number: int) -> Record:
    try:
        value = _DECODER.decode(line.rstrip().removesuffix(","))
    except _DuplicateKeyError as error:
        return f"line {number} repeats the key {error}"
    except (ValueError, RecursionError) as error:
        return f"line {number} is not valid JSON ({getattr(error, 'msg', str(error)).removesuffix(' at')})"
    return value if isinstance(value, dict) else f"line {number} is not an object"


def _parse_document(lines: Iterator[str], file_name: str) -> object:
    pieces, character_count = [], 0
    for line in lines:
        if (character_count := character_count + len(line)) > MAX_RECORD_BYTES:
            raise InputError(
                f"{file_name} is one JSON document of over 1 GiB. Save it as JSON Lines or Parquet."
            )
        pieces.append(line)
    text = "".join(pieces)
    del pieces
    with suppress(ValueError):
        return _DECODER.decode(text)
    # Comment lines and Markdown fences become blank, so that an error has the right line number.
    return _DECODER.decode(_STRING_OR_COMMENT.sub(r"\1", text).rstrip() or "[]")


def _build_object(items: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(items)) < len(items):
        raise _DuplicateKeyError(repr(Counter(key for key, _ in items).most_common(1)[0][0]))
    return mapping


_DECODER = json.JSONDecoder(object_pairs_hook=_build_object, strict=False)
