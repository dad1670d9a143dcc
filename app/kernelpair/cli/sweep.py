"""The `kernelpair sweep` command."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kernelpair.cli.options import Options, add_options, add_paths
from kernelpair.cli.outputs import Outputs, add_output_options, check_outputs
from kernelpair.cli.selection import find_single_pair
from kernelpair.cli.terminal import escape_unprintable, print_table
from kernelpair.model.options import (
    PairOptions,
    RunOptions,
    SelectionOptions,
    build_settings,
)
from kernelpair.model.setup import parse_positive_integers
from kernelpair.store.exports import POINTS, REPORT

if TYPE_CHECKING:
    from kernelpair.analysis.sweep import Curve


@click.command()
@add_paths()
@click.option(
    "--axis",
    "axes",
    multiple=True,
    metavar="LENGTH|NAME",
    help="An input dimension's length, or a constant's name. Repeatable.  [default: the longest lengths]",
)
@click.option("--sizes", default="", metavar="N,N,...", help="[default: geometric sizes and edge cases]")
@click.option(
    "--dtypes", default="", metavar="DTYPE,...", help="Such as float32,bfloat16.  [default: as written]"
)
@add_options(SelectionOptions, PairOptions, RunOptions)
@add_output_options(replace(POINTS, option="csv"), REPORT)
def sweep(
    paths: tuple[Path, ...],
    axes: tuple[str, ...],
    sizes: str,
    dtypes: str,
    options: Options,
    outputs: Outputs,
) -> None:
    """Check and time one pair at other sizes and dtypes.

    Exits with 1 unless the kernel is correct at every point where the reference runs.
    """

    from kernelpair.analysis.sweep import group_curves, is_sweep_correct
    from kernelpair.cli.context import open_context
    from kernelpair.reporting.sweep_text import (
        POINT_HEADINGS,
        describe_curve,
        format_curve_title,
        format_point_cells,
    )
    from kernelpair.workflows.sweep import SweepOptions, sweep_pair

    settings, entry = build_settings(options), find_single_pair(paths, options)
    sweep_options = SweepOptions(axes, parse_positive_integers(sizes), tuple(filter(None, dtypes.split(","))))
    check_outputs(outputs.values(), entry.files)
    with open_context() as context:
        results = sweep_pair(context, entry, settings, sweep_options)
    curves = group_curves(results)
    for curve in curves:
        click.secho(escape_unprintable(f"{entry.name}. {format_curve_title(curve)}"), bold=True)
        print_table(
            POINT_HEADINGS, [format_point_cells(point) for point in curve.points], left_aligned_columns=(1,)
        )
        click.echo(
            "\n".join(map(escape_unprintable, (describe_curve(curve), *_iter_failure_reasons(curve), "")))
        )
    for export, path in outputs.items():
        export.write(results, path)
    raise SystemExit(not is_sweep_correct(curves))


def _iter_failure_reasons(curve: "Curve") -> Iterator[str]:
    """Yield the failure reason of the first point with each status."""
    first_point_by_status = {point.status: point for point in reversed(curve.points)}
    for point in reversed(first_point_by_status.values()):
        if (outcome := point.result.outcome) and outcome.blame:
            yield f"At {point.size:,}: {outcome.reason}"
