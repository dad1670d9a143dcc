"""The options that specify output files."""

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

import click

from kernelpair.cli.options import PATH
from kernelpair.model.errors import InputError
from kernelpair.store.atomic import check_not_an_input, check_writable
from kernelpair.store.exports import Export

Outputs = dict[Export, Path]


def add_output_options(*exports: Export) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Add an option for each of `exports`, and pass the given paths to the command as `outputs`."""

    def wrap_command(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def collect_outputs(*arguments: Any, **options: Any) -> None:
            outputs = {export: path for export in exports if (path := options.pop(export.option))}
            command(*arguments, outputs=outputs, **options)

        for export in reversed(exports):
            click.option(f"--{export.option}", type=PATH, metavar="FILE", help=export.description)(
                collect_outputs
            )
        return collect_outputs

    return wrap_command


def check_outputs(paths: Iterable[Path | None], inputs: Sequence[str]) -> None:
    """Raise `InputError` before a long run if a path is not writable, is in `inputs` or is repeated."""
    resolved_paths = set()
    for path in filter(None, paths):
        check_writable(path)
        check_not_an_input(path, inputs)
        if path.resolve() in resolved_paths:
            raise InputError(f"{path} is named for two outputs, and one would overwrite the other.")
        resolved_paths.add(path.resolve())
