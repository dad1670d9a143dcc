"""The `kernelpair compare` command."""

from pathlib import Path

import click

from kernelpair.cli.options import PATH, Options, add_gate_option, add_options, add_paths
from kernelpair.cli.outputs import check_outputs
from kernelpair.cli.selection import find_pairs
from kernelpair.model.options import PairOptions, RunOptions, SelectionOptions, build_settings


@click.command()
@add_paths("OLD NEW")
@add_options(SelectionOptions, PairOptions, RunOptions)
@click.option(
    "--threshold",
    type=float,
    default=5,
    show_default=True,
    metavar="PERCENT",
    help="Maximum allowed slowdown.",
)
@add_gate_option
@click.option(
    "--old-python", metavar="PATH", help="Run OLD with this Python, to compare two versions of torch."
)
@click.option("--csv", type=PATH, metavar="FILE", help="A CSV with one row per pair.")
def compare(
    paths: tuple[Path, ...],
    options: Options,
    threshold: float,
    timer: str,
    old_python: str | None,
    csv: Path | None,
) -> None:
    """Check a change for regressions, and print Markdown.

    OLD and NEW are each a report, a run ID, or source files. The timing of two sources is interleaved. Exits
    with 1 if a verdict got worse, an added pair fails, or NEW is significantly slower by more than the
    threshold.
    """

    from kernelpair.analysis.regression import Gate
    from kernelpair.cli.context import open_context
    from kernelpair.model.timing import Metric
    from kernelpair.reporting.markdown import format_markdown
    from kernelpair.store.csv_files import write_comparison
    from kernelpair.workflows.compare import compare_versions

    if len(paths) != 2:
        raise click.UsageError("Expected two arguments, OLD and NEW.")
    check_outputs([csv], list(map(str, paths)))
    old, new = map(str, paths)
    with open_context() as context:
        comparisons = compare_versions(
            context,
            old,
            new,
            Gate(threshold, Metric(timer)),
            lambda path: find_pairs([path], options).entries,
            build_settings(options),
            old_python,
        )
    click.echo(format_markdown(comparisons), nl=False)
    if csv:
        write_comparison(comparisons, csv)
    raise SystemExit(not all(each.passes for each in comparisons))
