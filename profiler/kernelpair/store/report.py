"""Reads and writes the JSON report, which embeds the sources so that it opens on any machine."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from cattrs import BaseValidationError, transform_error

from kernelpair.model.errors import InputError
from kernelpair.model.result import Result
from kernelpair.reporting.perfetto import build_trace
from kernelpair.store.atomic import iter_with_overwrite_check, open_atomic
from kernelpair.store.schema import compact_codec, full_codec

VERSION = 1
_VERSION_KEY = "kernelpair_report"


def write_report(results: Iterable[Result], path: Path | str) -> None:
    """Write `results` one at a time, because those of a dataset may not fit in memory."""
    with open_atomic(Path(path)) as file:
        file.write(f'{{"{_VERSION_KEY}": {VERSION}, "results": [')
        for index, result in enumerate(iter_with_overwrite_check(results, Path(path))):
            file.write(f"{',' if index else ''}\n{full_codec.dumps(result, Result)}")
        file.write("\n]}\n")


def write_trace(results: Iterable[Result], path: Path | str) -> None:
    """Write a typical call of each implementation in the JSON trace format that Perfetto opens."""
    trace = build_trace(iter_with_overwrite_check(results, Path(path)))
    with open_atomic(Path(path)) as file:
        json.dump(trace, file)


def is_report(path: Path) -> bool:
    """Return whether `path` is a report, as opposed to another JSON file such as a dataset."""
    if path.suffix.lower() != ".json" or not os.access(path, os.R_OK) or not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(256)
        file.seek(max(0, path.stat().st_size - 256))  # a tool may have put the keys in another order
        return f'"{_VERSION_KEY}"'.encode() in head + file.read()


def read_report(path: Path | str) -> list[Result]:
    try:
        report = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from error
    if not isinstance(report, dict) or _VERSION_KEY not in report:
        raise InputError(f"{path} is not a kernelpair report.")
    if str(report[_VERSION_KEY]) != str(VERSION):
        raise InputError(
            f"{path} is a version {report[_VERSION_KEY]} report, and this kernelpair reads version "
            f"{VERSION}. Update kernelpair."
        )
    try:
        return compact_codec.structure(report.get("results"), list[Result])
    except (BaseValidationError, TypeError) as error:
        raise InputError(f"{path} is corrupt: {transform_error(error)[0]}.") from error
