"""Converts the option declarations of `model.options` into click options."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from kernelpair.model.options import Option, ValueKind, get_declarations, get_flag

PATH = click.Path(path_type=Path)
Command = Callable[..., None]
Options = dict[str, Any]

add_gate_option = click.option(
    "--gate-on",
    "timer",
    type=click.Choice(["gpu", "call"]),
    default="gpu",
    show_default=True,
    help="Decide by GPU time, or by wall time per call.",
)


def add_options(*groups: type) -> Callable[[Command], Command]:
    """Add the flags that `groups` declare, and pass the given values to the command as `options`."""
    declarations = {key: option for group in groups for key, option in get_declarations(group).items()}

    def wrap_command(command: Command) -> Command:
        @wraps(command)
        def collect_options(**arguments: Any) -> None:
            values = {key: arguments.pop(key) for key in declarations}
            command(
                options={key: value for key, value in values.items() if value not in (None, ())}, **arguments
            )

        for key, option in reversed(declarations.items()):
            _create_click_option(key, option)(collect_options)
        return collect_options

    return wrap_command


def add_paths(metavar: str = "PATH...") -> Callable[[Command], Command]:
    return click.argument("paths", nargs=-1, type=PATH, metavar=metavar)


def _create_click_option(key: str, option: Option) -> Callable[[Command], Command]:
    flag = get_flag(key, option)
    attributes: dict[str, Any] = {"help": option.help, "metavar": option.metavar or None}
    match option.kind:
        case ValueKind.TEXTS:
            attributes |= {"multiple": True, "help": f"{option.help} Repeatable."}
        case ValueKind.FLAG:
            attributes["is_flag"] = True
        case ValueKind.SWITCH:
            flag, attributes["default"] = f"{flag}/--no-{flag.removeprefix('--')}", None
        case ValueKind.SECONDS:
            attributes["type"] = float
        case ValueKind.INTEGER:
            attributes["type"] = int
    return click.option(flag, key, **attributes)
