"""Builds one pair from the paths or live objects that were passed to the API."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from kernelpair.api import serialization
from kernelpair.formats.discover import discover
from kernelpair.formats.entries import Entry, create_entry
from kernelpair.formats.pair_builder import build_pair
from kernelpair.formats.search import SourcePart
from kernelpair.model.errors import InputError
from kernelpair.model.options import build_setup
from kernelpair.model.pair import TO_COMPILE, Pair, Side
from kernelpair.model.setup import Setup
from kernelpair.workflows.selection import parse_input_specs


@contextmanager
def prepare_entry(reference: Any, kernel: Any, inputs: Any, options: Mapping[str, Any]) -> Iterator[Entry]:
    """Yield the entry of the pair. Live objects are serialized to a file that is deleted on exit."""
    sides = {side: value for side, value in zip(Side, (reference, kernel), strict=True) if value is not None}
    live_objects: dict[str, Any] = {side.value: value for side, value in sides.items() if not _is_path(value)}
    if inputs is not None and parse_input_specs(inputs) is None:
        live_objects["inputs"] = inputs
    setup = build_setup(parse_input_specs(inputs) or (), options)
    if not sides:
        raise InputError("reference must be a path, a module or a function, not None.")
    if not live_objects:
        yield _discover_single_entry(sides, setup)
        return
    # A placeholder spec prevents discovery from reporting missing inputs when the inputs are live objects.
    discovery_setup = replace(setup, inputs=("None",)) if "inputs" in live_objects else setup
    pair = (
        _build_live_pair(sides, discovery_setup)
        if live_objects.keys() - {"inputs"}
        else _discover_single_entry(sides, discovery_setup).read()
    )
    with tempfile.NamedTemporaryFile(prefix="kernelpair-") as payload:
        serialization.serialize_objects(live_objects, payload.file)  # type: ignore[arg-type]
        payload.flush()
        yield create_entry(replace(pair, setup=setup, payload=payload.name))


def _is_path(value: object) -> bool:
    return isinstance(value, str | PathLike)


def _discover_single_entry(sides: dict[Side, Any], setup: Setup) -> Entry:
    *reference, path = map(Path, sides.values())
    entries = discover([path], next(iter(reference), None), setup).select_runnable().entries
    if len(entries) > 1:
        raise InputError(f"{path} contains {len(entries):,} pairs: use profile_all.")
    return entries[0]


def _build_live_pair(sides: dict[Side, Any], setup: Setup) -> Pair:
    programs, outlines = {Side.KERNEL: TO_COMPILE}, {}
    if (
        setup.entry
        and not setup.kernel_entry
        and Side.KERNEL in sides
        and not _is_path(sides.get(Side.REFERENCE))
    ):
        setup = replace(setup, entry="", kernel_entry=setup.entry)  # `entry` refers to the only file
    for side, name in zip(Side, (setup.entry, setup.kernel_entry), strict=True):
        if name and not _is_path(sides.get(side)):
            raise InputError(f"The entry {name!r} needs a source file. Pass the object itself instead.")
    for side, value in sides.items():
        if _is_path(value):
            outline = outlines[side] = SourcePart(Path(value).absolute()).read()
            reference, kernel = (outline if each is side else None for each in Side)
            side_setup = replace(setup, kernel_entry="") if reference else replace(setup, entry="")
            pair = build_pair("", str(value), reference, kernel, side_setup)
            programs[side] = pair.get_program(side)
            if pair.problem and not programs[side].entry:
                raise InputError(pair.problem.text)
        elif callable(value):
            programs[side] = serialization.describe_live_object(value)
        else:
            raise InputError(
                f"The {side} must be a path, a module or a function, not {type(value).__name__}."
            )
    if Side.REFERENCE not in sides:
        raise InputError("A live kernel needs a reference.")
    if not (setup.inputs or any(outline.has_inputs for outline in outlines.values())):
        raise InputError("inputs is required: profile(reference, kernel, inputs).")
    naming_program = programs[Side.KERNEL if Side.KERNEL in sides else Side.REFERENCE]
    return Pair(
        naming_program.entry, naming_program.source.path, programs[Side.REFERENCE], programs[Side.KERNEL]
    )
