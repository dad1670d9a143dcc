"""The default command, `kernelpair [PATH...]`, which opens the window."""

from pathlib import Path

import click

from kernelpair.cli.desktop import find_desktop_problem
from kernelpair.cli.options import PATH, Options, add_options
from kernelpair.model.errors import InputError, SetupError
from kernelpair.model.options import (
    HostOptions,
    build_host,
)


@click.command("open")
@click.argument("paths", nargs=-1, type=PATH, metavar="[PATH]...")
@add_options(HostOptions)
def window(paths: tuple[Path, ...], options: Options) -> None:
    """Open the window (the default)."""
    host = build_host(options)
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} is neither a file nor a command. See `kernelpair --help`.")
    if problem := find_desktop_problem():
        raise SetupError(problem)
    from kernelpair.gui.application import launch_window

    raise SystemExit(launch_window(paths, host))
