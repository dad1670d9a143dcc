"""Compares two versions of some pairs. Each version is stored results, or source files that are run."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TypeGuard

from kernelpair.analysis.regression import Comparison, Gate, match_pairs
from kernelpair.formats.entries import Entry
from kernelpair.model.errors import InputError
from kernelpair.model.execution_host import resolve_host
from kernelpair.model.pair import Pair
from kernelpair.model.result import Result
from kernelpair.model.settings import Settings
from kernelpair.store import history
from kernelpair.store.report import is_report, read_report
from kernelpair.workflows.baselines import attach_baseline
from kernelpair.workflows.run import RunContext, collect_results

Comparand = int | str | PathLike[str] | Result | Sequence[Result]
"""A run ID, a report, source files or results."""
_Version = Sequence[Entry] | Sequence[Result]


def compare_versions(
    context: RunContext,
    old: Comparand,
    new: Comparand,
    gate: Gate,
    find_entries: Callable[[Path], Sequence[Entry]],
    settings: Settings,
    old_python: object = None,
) -> list[Comparison]:
    """Compare the matching pairs of `old` and `new`. Reports and stored runs are never executed.

    If both are sources, `old` is checked first, and then timed interleaved with `new`.
    """
    host, old_settings = settings.execution_host, settings
    if old_python:
        old_settings = replace(settings, execution_host=resolve_host(old_python, host.host, host.ray))
    old_version, new_version = _open_version(old, find_entries), _open_version(new, find_entries)
    matches = match_pairs(_read_pairs(old_version), _read_pairs(new_version))
    old_results = _get_results(context, old_version, old_settings)
    if _needs_run(old_version) and _needs_run(new_version) and old_settings == settings:
        new_version = [
            new_version[new_index]
            if old_index is None
            else attach_baseline(new_version[new_index], old_results[old_index])
            for old_index, new_index in matches
            if new_index is not None
        ]
    new_results = _get_results(context, new_version, settings)
    return [
        Comparison(
            None if old_index is None else old_results[old_index],
            None if new_index is None else new_results[new_index],
            gate,
        )
        for old_index, new_index in matches
    ]


def _needs_run(version: _Version) -> TypeGuard[Sequence[Entry]]:
    return isinstance(version[0], Entry)


def _read_pairs(version: _Version) -> list[Pair]:
    return [each.read() if isinstance(each, Entry) else each.pair for each in version]


def _get_results(context: RunContext, version: _Version, settings: Settings) -> list[Result]:
    if _needs_run(version):
        return collect_results(context, version, settings)
    return [each for each in version if isinstance(each, Result)]


def _open_version(comparand: Comparand, find_entries: Callable[[Path], Sequence[Entry]]) -> _Version:
    if isinstance(comparand, Result):
        return [comparand]
    if isinstance(comparand, int) or (isinstance(comparand, str) and comparand.isdecimal()):
        results = list(history.iter_run_results(int(comparand)))
    elif isinstance(comparand, str | PathLike):
        if not is_report(Path(comparand)):
            return find_entries(Path(comparand))
        results = read_report(Path(comparand))
    else:
        results = list(comparand)
    if not results:
        raise InputError(f"{comparand} contains no results.")
    return results
