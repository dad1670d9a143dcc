"""The `kernelpair` command."""

from typing import Any

import click

from kernelpair.cli.compare import compare
from kernelpair.cli.doctor import doctor
from kernelpair.cli.examples import examples
from kernelpair.cli.export import export
from kernelpair.cli.history import show_history
from kernelpair.cli.launcher import launcher
from kernelpair.cli.list import list_pairs
from kernelpair.cli.run import run
from kernelpair.cli.sweep import sweep
from kernelpair.cli.terminal import print_to_stderr
from kernelpair.cli.tune import tune
from kernelpair.cli.window import window
from kernelpair.model.errors import KernelpairError

EXIT_USAGE_ERROR = 2


class _MainGroup(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        opens_window = not args or args[0] not in (*self.commands, *ctx.help_option_names, "--version")
        return super().parse_args(ctx, ["open", *args] if opens_window else args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KernelpairError as error:
            print_to_stderr(f"Error: {error}")
            ctx.exit(EXIT_USAGE_ERROR)


@click.group(
    cls=_MainGroup,
    commands=[
        window,
        run,
        compare,
        sweep,
        tune,
        list_pairs,
        show_history,
        export,
        examples,
        launcher,
        doctor,
    ],
    subcommand_metavar="[PATH]... | COMMAND [ARGS]...",
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="kernelpair")
def main() -> None:
    """Check a GPU kernel against its PyTorch module: is it right, is it faster, and why?

    With no command, opens the window on the given files, directories and datasets.
    """
