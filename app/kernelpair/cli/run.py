"""The `kernelpair run` command."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kernelpair.cli.options import PATH, Options, add_gate_option, add_options, add_paths
from kernelpair.cli.outputs import Outputs, add_output_options, check_outputs
from kernelpair.cli.selection import find_pairs, has_skipped_named_file
from kernelpair.cli.terminal import EXIT_INTERRUPTED, print_to_stderr
from kernelpair.model.errors import InputError
from kernelpair.model.options import (
    MeasurementOptions,
    PairOptions,
    RunOptions,
    SelectionOptions,
    build_settings,
)
from kernelpair.model.outcome import Verdict
from kernelpair.model.settings import Settings
from kernelpair.store.atomic import find_unused_path
from kernelpair.store.exports import DETAILS, REPORT, SUMMARY

if TYPE_CHECKING:
    from kernelpair.formats.entries import Entry
    from kernelpair.model.result import Result
    from kernelpair.store.run import Run

MAX_PRINTED_REASONS = 10


@click.command()
@add_paths()
@add_options(SelectionOptions, PairOptions, RunOptions, MeasurementOptions)
@click.option(
    "--watch", is_flag=True, help="Run again whenever the kernel, or a file that it imports, is saved."
)
@click.option(
    "--min-speedup",
    type=click.FloatRange(0, 1e9),
    metavar="X",
    help="Exit with 1 if a pair's speedup is below X.",
)
@add_gate_option
@click.option(
    "--resume",
    is_flag=True,
    help="Resume the last run of this command or, with no PATH, the last unfinished run.",
)
@add_output_options(SUMMARY, REPORT, *DETAILS)
@click.option(
    "--save-pair",
    "pair_path",
    type=PATH,
    metavar="FILE|DIRECTORY",
    help="Save a reference and its generated kernel as one editable file.",
)
def run(
    paths: tuple[Path, ...],
    options: Options,
    watch: bool,
    min_speedup: float | None,
    timer: str,
    resume: bool,
    outputs: Outputs,
    pair_path: Path | None,
) -> None:
    """Check and profile pairs in the terminal.

    Exits with 0 if every pair is correct, 1 if any is not or misses --min-speedup, and 2 for a usage error or
    unreadable input.
    """
    from kernelpair.store.run import reopen_run
    from kernelpair.workflows.run import open_run

    if watch and (resume or pair_path):
        raise InputError("--watch cannot be combined with --resume or --save-pair.")
    run_manager: AbstractContextManager[Run]
    if resume and not paths:
        run_id, entries = _find_unfinished_run(outputs)
        run_manager, is_named_file_skipped = reopen_run(run_id, entries), False
    else:
        discovery = find_pairs(paths, options, MAX_PRINTED_REASONS)
        entries, is_named_file_skipped = discovery.entries, has_skipped_named_file(discovery, paths)
        settings = build_settings(options, inspects_by_default=len(entries) == 1 and not watch)
        run_manager = open_run(entries, settings, resume=resume)
    pair_file = None if pair_path is None or pair_path.is_dir() else pair_path
    if pair_file and len(entries) > 1:
        raise InputError(f"There are {len(entries):,} pairs, so --save-pair requires an existing directory.")
    if pair_file and pair_file.exists():
        raise InputError(f"{pair_file} exists, and may have been edited. Choose another name.")
    check_outputs((*outputs.values(), pair_file), [file for entry in entries for file in entry.files])

    if watch:
        raise SystemExit(_run_watch_loop(entries, settings, outputs, min_speedup, timer))
    with run_manager as active_run:
        if resume and not active_run.stored:
            print_to_stderr("No results of these pairs with these options are stored, so all will run.")
        try:
            _execute_and_print(active_run)
        finally:  # export the finished results even after an error
            for export, path in outputs.items() if active_run.stored else ():
                export.write(active_run.iter_results(), path)
    if pair_path:
        _save_pairs(active_run.iter_results(), pair_path)
    if len(active_run.stored) < len(entries):
        raise SystemExit(EXIT_INTERRUPTED)
    if is_named_file_skipped:
        raise SystemExit(2)
    is_too_slow = _report_missed_speedups(active_run.iter_results(), min_speedup, timer)
    raise SystemExit(
        is_too_slow or any(each.summary.verdict is not Verdict.CORRECT for each in active_run.stored.values())
    )


def _find_unfinished_run(outputs: Outputs) -> tuple[int, list["Entry"]]:
    from kernelpair.store.history import find_latest_unfinished_run
    from kernelpair.store.job_records import restore_entries

    context, allowed_names = (
        click.get_current_context(),
        {"resume", "pair_path", "min_speedup", "timer", *(each.option for each in outputs)},
    )
    for option in context.command.params:
        is_given = context.get_parameter_source(str(option.name)) is click.core.ParameterSource.COMMANDLINE
        if is_given and isinstance(option, click.Option) and option.name not in allowed_names:
            raise InputError(
                f"--resume with no PATH keeps the run's own options, so leave out {option.opts[0]}."
            )
    if (unfinished := find_latest_unfinished_run()) is None:
        raise InputError("No run is unfinished. See `kernelpair history`.")
    return unfinished.id, restore_entries(unfinished.id)


def _execute_and_print(active_run: "Run") -> None:

    from kernelpair.cli.context import open_context
    from kernelpair.cli.progress import print_run
    from kernelpair.workflows.run import execute_run

    with open_context(print_run) as context:
        execute_run(context, active_run)


def _run_watch_loop(
    entries: list["Entry"], settings: Settings, outputs: Outputs, min_speedup: float | None, timer: str
) -> int:
    """Watch `entries` until interrupted, and return the exit status of the latest results."""
    from kernelpair.cli.watch import watch_pairs

    exit_status = EXIT_INTERRUPTED
    for results in watch_pairs(entries, settings):
        for export, path in outputs.items():
            export.write(results, path)
        is_too_slow = _report_missed_speedups(results, min_speedup, timer)
        exit_status = is_too_slow or any(each.outcome and each.outcome.blame for each in results)
    return exit_status


def _report_missed_speedups(results: Iterable["Result"], min_speedup: float | None, timer: str) -> bool:
    if min_speedup is None:
        return False
    from kernelpair.model.timing import Metric
    from kernelpair.reporting.comparison_text import describe_missed_speedup

    reasons = [
        (each.pair.name, reason)
        for each in results
        if (reason := describe_missed_speedup(each, min_speedup, Metric(timer)))
    ]
    for name, reason in reasons[:MAX_PRINTED_REASONS]:
        print_to_stderr(f"{name} misses --min-speedup: {reason}.")
    return bool(reasons)


def _save_pairs(results: Iterable["Result"], target: Path) -> None:
    from kernelpair.store.pair_file import save_pair

    if not (compiled_results := [result for result in results if result.pair.has_generated_file]):
        raise InputError("--save-pair found no kernel that torch.compile had generated.")
    for result in compiled_results:
        stem = Path(result.pair.kernel.source.path).stem
        path = find_unused_path(target, stem, ".py") if target.is_dir() else target
        save_pair(result, path)
        print_to_stderr(f"Saved {path}")
