"""The `kernelpair examples` command."""

from pathlib import Path

import click

from kernelpair.cli.options import PATH
from kernelpair.cli.terminal import escape_unprintable
from kernelpair.examples import EXAMPLES
from kernelpair.model.errors import InputError
from kernelpair.store.atomic import create_directory, open_atomic


@click.command()
@click.argument("directory", type=PATH, default="examples")
def examples(directory: Path) -> None:
    """Copy the examples into DIRECTORY, to run and edit."""
    copies = {directory / path.name: path for example in EXAMPLES for path in example.paths}
    if existing_paths := [destination for destination in copies if destination.exists()]:
        raise InputError(f"{existing_paths[0]} exists, and may have been edited. Choose another directory.")
    create_directory(directory)
    for destination, path in copies.items():
        with open_atomic(destination) as file:
            file.buffer.write(path.read_bytes())
    for example in EXAMPLES:
        click.echo(
            escape_unprintable(f"{' '.join(example.files):<38} {example.title}. {example.description}")
        )
    click.echo(escape_unprintable(f"The examples are in {directory}."))
