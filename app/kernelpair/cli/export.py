"""The `kernelpair export` command."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kernelpair.cli.options import PATH
from kernelpair.cli.outputs import Outputs, add_output_options, check_outputs
from kernelpair.cli.terminal import escape_unprintable
from kernelpair.model.errors import InputError
from kernelpair.store.exports import CONFIGS, DETAILS, POINTS, REPORT, SUMMARY

if TYPE_CHECKING:
    from kernelpair.model.result import Result


@click.command()
@click.argument("source", metavar="REPORT.json|RUN")
@click.option(
    "--verified", type=PATH, metavar="FILE", help="The verified and repaired rows, as .parquet or .jsonl."
)
@click.option(
    "--with-unchecked",
    is_flag=True,
    help="Also write rows whose wrapper could not be checked, and mark them.",
)
@add_output_options(SUMMARY, REPORT, *DETAILS, POINTS, CONFIGS)
@click.option(
    "--scripts", type=PATH, metavar="DIRECTORY", help="Save a reproducer for each incorrect kernel."
)
def export(
    source: str, verified: Path | None, with_unchecked: bool, outputs: Outputs, scripts: Path | None
) -> None:
    """Write files from a report, or from a run in the history."""
    from kernelpair.store.atomic import find_unused_path, iter_with_overwrite_check
    from kernelpair.store.history import iter_run_results
    from kernelpair.store.report import is_report, read_report
    from kernelpair.store.reproduction import can_reproduce, save_reproduction
    from kernelpair.store.verified_rows import format_status_counts, write_verified

    report_path = Path(source)
    is_run_id = source.isdecimal()
    if not is_run_id and report_path.exists() and not is_report(report_path):
        raise InputError(
            f"{report_path} is not a report. Create one: kernelpair run {report_path} --json report.json"
        )
    if not (verified or outputs or scripts):
        raise InputError("Specify an output, such as --verified, --csv or --scripts.")
    check_outputs((verified, *outputs.values()), [] if is_run_id else [source])
    report_results = [] if is_run_id else read_report(report_path)

    def load_results() -> Iterable["Result"]:
        return iter_run_results(int(source)) if is_run_id else report_results

    if verified:
        counts = write_verified(
            iter_with_overwrite_check(load_results(), verified), verified, with_unchecked=with_unchecked
        )
        click.echo(escape_unprintable(f"Wrote {verified}. Rows checked: {format_status_counts(counts)}."))
    for output, path in outputs.items():
        output.write(load_results(), path)
    if scripts:
        for result in filter(can_reproduce, load_results()):
            save_reproduction(
                result, path := find_unused_path(scripts, f"reproduce_{result.pair.label}", ".py")
            )
            click.echo(escape_unprintable(f"Wrote {path}"))
