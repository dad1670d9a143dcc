"""The `kernelpair list` command."""

from functools import cache
from pathlib import Path

import click

from kernelpair.cli.options import PATH, Options, add_options, add_paths
from kernelpair.cli.selection import find_pairs, has_skipped_named_file
from kernelpair.cli.terminal import escape_unprintable, format_relative_path, print_to_stderr
from kernelpair.model.options import (
    PairOptions,
    SelectionOptions,
)


@click.command("list")
@add_paths()
@add_options(SelectionOptions, PairOptions)
@click.option(
    "--save-to", type=PATH, metavar="DIRECTORY", help="Save each pair, such as a dataset row, as files."
)
def list_pairs(paths: tuple[Path, ...], options: Options, save_to: Path | None) -> None:
    """List the pairs, one per line, without running them."""
    discovery = find_pairs(paths, options)
    format_path = cache(format_relative_path)
    width = min(40, max(len(entry.name) for entry in discovery.entries))
    lines = []
    for entry in discovery.entries:
        location = format_path(entry.file) + (f"  row {entry.row}" if entry.row else "")
        reference_suffix = f"  against {format_path(entry.reference_file)}" if entry.reference_file else ""
        lines.append(escape_unprintable(f"{entry.name:<{width}}  {location}{reference_suffix}"))
    click.echo("\n".join(lines))
    if save_to:
        from kernelpair.store.pair_file import save_files

        for path in (path for entry in discovery.entries for path in save_files(entry.read(), save_to)):
            print_to_stderr(f"Saved {format_relative_path(str(path))}")
    if has_skipped_named_file(discovery, paths):
        raise SystemExit(2)
