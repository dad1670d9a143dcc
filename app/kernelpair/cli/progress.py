"""Prints the progress and the results of a run in the terminal."""

from collections import deque
from collections.abc import Iterable, Iterator
from time import monotonic

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn
from rich.text import Text

from kernelpair.analysis.kernels import find_main_kernel
from kernelpair.cli.terminal import escape_unprintable, format_relative_path, print_table
from kernelpair.model.device import Device
from kernelpair.model.events import Event, Finished, Started, Updated
from kernelpair.model.outcome import Verdict
from kernelpair.model.result import Result, Update
from kernelpair.reporting import result_text
from kernelpair.reporting.batch_summary import summarize_batch
from kernelpair.reporting.ncu import build_ncu_command
from kernelpair.reporting.progress_rate import ProgressRate
from kernelpair.reporting.ranking import RANKING_HEADINGS, rank_kernels
from kernelpair.store.run import Run

_STYLES = {Verdict.CORRECT: "green", Verdict.SUSPECT: "yellow", Verdict.UNVERIFIED: "yellow"}
_INDENT = " " * 12


MAX_RANKINGS, MAX_RANKING_ROWS = 5, 20


def print_run(run: Run, events: Iterable[Event]) -> None:
    console, pair_count = _create_console(), len(run.entries)
    printed_devices: set[Device] = set()
    if run.stored:
        console.print(f"Resuming run {run.id}: {len(run.stored):,} of {pair_count:,} are done.", style="dim")
    for event in _track_progress(events, run, console):
        match event:
            case Started(_, result) if result.device not in printed_devices:
                printed_devices.add(result.device)
                console.print(describe_environment(result), style="dim")
            case Finished(_, result):
                console.print(_format_result(result))

    _print_rankings(run)
    heading, *lines = summarize_batch(each.summary for each in run.stored.values()).format_lines()
    console.print(f"\n{heading}", style="bold")
    for line in lines:
        console.print(escape_unprintable(line))
    if run.stored and pair_count > 1:
        console.print(f"This is run {run.id} in the history.", style="dim")
    if remaining_count := pair_count - len(run.stored):
        console.print(
            f"Stopped with {remaining_count:,} not run. Repeat the command with --resume to continue."
        )


def show_progress_bar(run: Run, events: Iterable[Event]) -> None:
    deque(_track_progress(events, run, _create_console(stderr=True)), maxlen=0)


def print_result(result: Result, *extra_lines: str) -> None:
    _create_console().print(_format_result(result, *extra_lines))


def _create_console(*, stderr: bool = False) -> Console:
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=stderr)


def _track_progress(events: Iterable[Event], run: Run, console: Console) -> Iterator[Event]:
    columns = BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}", markup=False)
    pair_count, progress_rate = len(run.entries), ProgressRate()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("starting workers", total=pair_count, completed=len(run.stored))
        for event in events:
            match event:
                case Updated(job, Update(phase=phase_start)) if phase_start:
                    activity = f"{phase_start.phase} {escape_unprintable(run.entries[job].name)}"
                    progress.update(
                        task,
                        description=progress_rate.format_progress(pair_count - len(run.stored), monotonic())
                        or activity,
                    )
                case Finished():
                    progress_rate.record_completion(monotonic())
                    progress.advance(task)
            yield event


def _print_rankings(run: Run) -> None:
    rankings = rank_kernels((run.entries[index], each.summary) for index, each in run.stored.items())
    for ranking in rankings if len(rankings) <= MAX_RANKINGS else ():
        click.secho(f"\nKernels for the reference of {escape_unprintable(ranking[0].kernel.name)}", bold=True)
        rows = [
            [f"{format_relative_path(each.kernel.file)} {each.kernel.row}".strip(), *each.format_cells()]
            for each in ranking
        ]
        print_table(RANKING_HEADINGS, rows[:MAX_RANKING_ROWS], left_aligned_columns=(0, 1))
        if rows[MAX_RANKING_ROWS:]:
            click.echo(f"And {len(rows) - MAX_RANKING_ROWS:,} more, which --ranking writes.")


def describe_environment(result: Result) -> str:
    device, versions = result.device, result.versions
    software = escape_unprintable(f"torch {versions.torch}, Triton {versions.triton}")
    if result.settings.execution_host:
        software += f", through {escape_unprintable(str(result.settings.execution_host))}"
    name = escape_unprintable(
        f"{device.model.name} ({device.id if device.is_gpu else device.model.architecture})"
    )
    if device.is_gpu:
        return f"On {name}, with {software}.\n"
    return (
        f"On Triton's interpreter, compiling for {name}, with {software}. Nothing is timed without a GPU.\n"
    )


def _format_result(result: Result, *extra_lines: str) -> Text:
    assert result.outcome is not None
    verdict, pair = result.outcome.verdict, result.pair
    has_caveat = pair.unchecked_wrapper or result.uses_tf32 or pair.setup.tolerance or result.has_backward
    has_caveat = has_caveat or result.is_training or result.compared_distributions
    details = [] if verdict is Verdict.CORRECT and not has_caveat else [result.outcome.reason]
    details += result_text.format_result_lines(result)
    if (
        result.settings.inspect
        and result.timing
        and (kernel := find_main_kernel(result))
        and (command := build_ncu_command(result, kernel))
    ):
        details.append(f"For more depth: {command}")
    # With `inspect`, the notes explain why any requested measurement is missing.
    details += result.notes if result.settings.inspect else result.untimed_variant_notes
    details += extra_lines
    return Text.assemble(
        (f"{verdict:<{len(_INDENT)}}", _STYLES.get(verdict, "red")),
        (escape_unprintable(pair.name), "bold"),
        (escape_unprintable(f"  row {pair.row}") if pair.row else "", "dim"),
        *(f"\n{_INDENT}{escape_unprintable(detail)}" for detail in details),
    )
