"""Finds the pairs that a command names, and reports the files that were skipped."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kernelpair.cli.options import Options
from kernelpair.cli.terminal import print_to_stderr
from kernelpair.model.errors import InputError

if TYPE_CHECKING:
    from kernelpair.formats.entries import Discovery, Entry


def find_pairs(paths: Sequence[Path], options: Options, max_reasons: int | None = None) -> "Discovery":
    from kernelpair.workflows.selection import select_pairs

    if not paths:
        raise click.UsageError("Missing argument 'PATH...'.", click.get_current_context())
    discovery = select_pairs(paths, options)
    skipped = sorted(discovery.skipped, key=lambda each: not _is_named(each.path, paths))
    for each in skipped[:max_reasons]:
        print_to_stderr(f"Skipped: {each.reason}")
    if max_reasons and skipped[max_reasons:]:
        print_to_stderr(f"Skipped {len(skipped) - max_reasons:,} more, which `kernelpair list` shows.")
    return discovery


def find_single_pair(paths: Sequence[Path], options: Options) -> "Entry":
    if len(entries := find_pairs(paths, options).entries) > 1:
        raise InputError(f"There are {len(entries):,} pairs. Choose one with --row: see `kernelpair list`.")
    return entries[0]


def has_skipped_named_file(discovery: "Discovery", paths: Sequence[Path]) -> bool:
    """Return whether a file listed in `paths` was skipped, which must fail the command.

    A file that is only inside a listed directory does not count, because a directory may contain any file.
    """
    return any(_is_named(each.path, paths) for each in discovery.skipped)


def _is_named(file: str, paths: Sequence[Path]) -> bool:
    return any(path.name == Path(file).name and path.samefile(file) for path in paths)
