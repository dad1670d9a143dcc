"""The `kernelpair history` command."""

from pathlib import Path

import click

from kernelpair.cli.options import PATH
from kernelpair.cli.terminal import escape_unprintable, print_table
from kernelpair.model.errors import InputError

RUN_ID = click.IntRange(min=1)


@click.command("history")
@click.argument("target", required=False, metavar="[RUN|KERNEL_FILE]")
@click.option("--row", default="", metavar="ID", help="The row, if the file is a dataset.")
@click.option("--pin", type=RUN_ID, metavar="RUN", help="Pin RUN as the file's baseline.")
@click.option("--unpin", is_flag=True, help="Remove the file's baseline.")
@click.option("--csv", type=PATH, metavar="FILE", help="A CSV of all the file's revisions.")
@click.option(
    "--limit", type=click.IntRange(1, 2**31), default=20, metavar="N", help="List the latest N runs."
)
@click.option(
    "--delete", "run_ids_to_delete", type=RUN_ID, multiple=True, metavar="RUN", help="Delete RUN. Repeatable."
)
@click.option(
    "--prune", type=click.FloatRange(min=0), metavar="DAYS", help="Delete the runs older than DAYS."
)
@click.option("--clear-caches", is_flag=True, help="Delete the compilation caches.")
def show_history(
    target: str | None,
    row: str,
    pin: int | None,
    unpin: bool,
    csv: Path | None,
    limit: int,
    run_ids_to_delete: tuple[int, ...],
    prune: float | None,
    clear_caches: bool,
) -> None:
    """List past runs, or one kernel's revisions.

    With RUN, prints its summary. Also deletes runs and caches to free disk space.
    """
    from kernelpair.analysis.formatting import format_bytes, format_count
    from kernelpair.model.paths import get_home_directory
    from kernelpair.store import history

    if run_ids_to_delete:
        history.delete_runs([history.get_run_info(each).id for each in run_ids_to_delete])
    if prune is not None:
        click.echo(f"Deleted {format_count(history.prune_runs(prune), 'run')}.")
    if clear_caches:
        freed_size = format_bytes(history.get_cache_bytes())
        history.clear_caches()
        click.echo(f"Deleted {freed_size} of caches.")
    if target and not target.isdecimal():
        _show_revisions(Path(target), row, pin, unpin, csv, limit)
        return
    if pin or unpin or csv or row:
        raise InputError("--row, --pin, --unpin and --csv require KERNEL_FILE.")
    run = history.get_run_info(int(target)) if target else None
    listed_runs = [run] if run else history.runs(limit)
    lines = [f"{'Run':>5}  {'Started':<16}  {'Device':<8}  {'Pairs':>16}  Title"] if listed_runs else []
    lines += (
        f"{info.id:>5}  {info.started_at_text}  {info.settings.device:<8}  {info.progress:>16}  {info.title}"
        for info in listed_runs
    )
    if run:
        from kernelpair.reporting.batch_summary import summarize_batch

        lines += [
            "",
            *summarize_batch(
                each.summary for each in history.get_stored_results(run.id).values()
            ).format_lines(),
        ]
    else:
        history_size = format_bytes(history.get_history_bytes())
        lines += [
            "" if listed_runs else "There are no runs.",
            f"The history uses {history_size}, in {get_home_directory()}.",
        ]
    click.echo("\n".join(map(escape_unprintable, lines)))


def _show_revisions(
    path: Path, row: str, run_id: int | None, unpin: bool, csv: Path | None, limit: int
) -> None:
    from kernelpair.model.pair import make_absolute
    from kernelpair.store import revisions

    file = str(make_absolute(path))
    if not (listed_revisions := revisions.list_revisions(file, row, limit)):
        raise InputError(f"The history has no result of {path}{row and ', row '}{row}.")
    if run_id or unpin:
        revisions.pin_revision(file, row, run_id)
    baseline = revisions.get_pinned_revision(file, row)
    print_table(
        revisions.HEADINGS,
        [each.format_cells(baseline) for each in listed_revisions],
        left_aligned_columns=(1, 2, 6),
    )
    if csv:
        from kernelpair.store.csv_files import write_revisions

        write_revisions(revisions.list_revisions(file, row), csv)
