"""Finds the pairs that paths and `SelectionOptions` name."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from kernelpair.formats.discover import discover
from kernelpair.formats.entries import Discovery
from kernelpair.model.errors import InputError
from kernelpair.model.options import (
    PathName,
    SelectionOptions,
    build_setup,
    convert_to_strings,
    convert_to_tuple,
    get_declarations,
)


def select_pairs(paths: Iterable[PathName], options: Mapping[str, Any]) -> Discovery:
    """Return the pairs that can run, and those that were skipped. Raise `InputError` if none can run."""
    inputs, reference, limit = options.get("inputs"), options.get("reference"), options.get("limit")
    if (input_specs := () if inputs is None else parse_input_specs(inputs)) is None:
        raise InputError('Files take inputs as strings, such as "4x128". For tensors, use profile.')
    if limit is not None:
        limit = get_declarations(SelectionOptions)["limit"].convert_value("limit", limit)
    discovery = discover(
        list(map(Path, paths)),
        Path(reference) if reference else None,
        build_setup(input_specs, options),
        _parse_columns(options.get("columns")),
    )
    return discovery.select_runnable(convert_to_strings(options.get("rows")), limit)


def parse_input_specs(inputs: Any) -> tuple[str, ...] | None:
    """Return `inputs` as specs such as `4x128`, or None if it contains live objects."""
    values = inputs if isinstance(inputs, list | tuple) else [inputs]
    are_specs = values and all(isinstance(each, str | PathLike) for each in values)
    return tuple(map(str, values)) if are_specs else None


def _parse_columns(columns: Any) -> Any:
    """Accept two names, the command line's `MODULE,KERNEL`, or a mapping from dataset paths to names."""
    if columns is None or isinstance(columns, Mapping):
        return columns
    names = columns.partition(",")[::2] if isinstance(columns, str) else convert_to_tuple(columns)
    names = tuple(str(name or "").strip() for name in names)
    if len(names) != 2 or not any(names):
        raise InputError(f"columns must be MODULE,KERNEL, of which one may be empty, got {columns!r}.")
    return names
