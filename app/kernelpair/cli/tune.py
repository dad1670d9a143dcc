"""The `kernelpair tune` command."""

from dataclasses import replace
from pathlib import Path

import click

from kernelpair.cli.options import PATH, Options, add_options, add_paths
from kernelpair.cli.outputs import Outputs, add_output_options, check_outputs
from kernelpair.cli.selection import find_single_pair
from kernelpair.cli.terminal import escape_unprintable, print_table, print_to_stderr
from kernelpair.model.options import (
    PairOptions,
    RunOptions,
    SelectionOptions,
    build_settings,
)
from kernelpair.model.tuning import AttemptStatus, TuneOptions, parse_choices
from kernelpair.reporting.tuning_text import ATTEMPT_HEADINGS, format_attempt_cells, format_patch
from kernelpair.store.exports import CONFIGS, REPORT

MAX_PRINTED_ATTEMPTS = 10


@click.command()
@add_paths()
@click.option(
    "--kernel", default="", metavar="NAME", help="The Triton kernel.  [default: the longest-running]"
)
@click.option(
    "--try",
    "value_specs",
    multiple=True,
    metavar="NAME=N,N,...",
    help="Values such as BLOCK=128,256. Repeatable.",
)
@click.option("--patch", type=PATH, metavar="FILE", help="Save the best config as a patch.")
@click.option("--apply", is_flag=True, help="Write the best config into your file.")
@add_options(SelectionOptions, PairOptions, RunOptions)
@add_output_options(replace(CONFIGS, option="csv"), REPORT)
def tune(
    paths: tuple[Path, ...],
    kernel: str,
    value_specs: tuple[str, ...],
    patch: Path | None,
    apply: bool,
    options: Options,
    outputs: Outputs,
) -> None:
    """Search a Triton kernel's block sizes, warps and stages.

    The best config is printed as a patch. Exits with 1 if the pair is not correct, or the search cannot run.
    """

    from kernelpair.analysis import tuning
    from kernelpair.cli.context import open_context
    from kernelpair.cli.progress import print_result
    from kernelpair.store.patches import apply_patch, save_patch
    from kernelpair.workflows.tune import tune_pair

    settings, entry = build_settings(options), find_single_pair(paths, options)
    tune_options = TuneOptions(kernel, parse_choices(value_specs))
    check_outputs((*outputs.values(), patch), entry.files)
    with open_context() as context:
        result = tune_pair(context, entry, settings, tune_options)

    print_result(result)
    if top_attempts := tuning.select_top_attempts(result, MAX_PRINTED_ATTEMPTS):
        click.echo()
        print_table(
            ATTEMPT_HEADINGS,
            [format_attempt_cells(result, each) for each in top_attempts],
            left_aligned_columns=(0, 1),
        )
    for export, path in outputs.items():
        export.write([result], path)
    if result.tuning and (winner := result.tuning.winner):
        click.echo("\n".join(("", *map(escape_unprintable, format_patch(winner).expandtabs().splitlines()))))
        if patch:
            save_patch(result, patch)
        for changed_path in apply_patch(result) if apply else ():
            print_to_stderr(f"Changed {changed_path}")
    raise SystemExit(not any(each.status is AttemptStatus.PASSED for each in result.attempts))
