"""Implements `kernelpair run --watch`."""

from collections.abc import Iterator, Sequence

import click

from kernelpair.cli.context import open_context
from kernelpair.cli.progress import describe_environment, print_result
from kernelpair.formats.entries import Entry
from kernelpair.model.events import Event, Finished
from kernelpair.model.result import Result
from kernelpair.model.settings import Settings
from kernelpair.reporting.baseline_diff import describe_time_changes
from kernelpair.store.run import Run
from kernelpair.workflows.watch import Watch


def watch_pairs(entries: Sequence[Entry], settings: Settings) -> Iterator[list[Result]]:
    """Print each result until Ctrl-C. Yield the latest results whenever every pair has one."""
    latest_results: dict[Entry, Result] = {}

    def print_results(run: Run, events: Iterator[Event]) -> None:
        for event in events:
            if isinstance(event, Finished):
                entry, result = run.entries[event.job], event.result
                if not latest_results:
                    click.secho(describe_environment(result), dim=True)
                previous, latest_results[entry] = latest_results.get(entry), result
                if previous and previous.timing and result.timing:
                    print_result(
                        result, f"Since the last run: {'; '.join(describe_time_changes(previous, result))}"
                    )
                else:
                    print_result(result)

    with open_context(print_results) as context:
        for _ in Watch(lambda: entries, lambda: settings).run(context):
            yield [latest_results[entry] for entry in entries]
            click.secho("Watching. Save to run again, or press Ctrl-C.\n", dim=True)
