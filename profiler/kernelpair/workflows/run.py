"""Runs pairs on a client, and stores their results in the history."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from kernelpair.client.client import Client
from kernelpair.formats.entries import Entry
from kernelpair.model.errors import StoppedError
from kernelpair.model.events import Event
from kernelpair.model.result import Result
from kernelpair.model.settings import Settings, check_settings
from kernelpair.store.run import Run, begin_or_reopen_run, begin_run, reopen_run
from kernelpair.workflows.baselines import attach_pinned_baseline


def _discard_events(run: Run, events: Iterator[Event]) -> None:
    deque(events, maxlen=0)


@dataclass(frozen=True)
class RunContext:
    """The client, event consumer and control flags that a front end passes to a workflow."""

    client: Client
    consume_events: Callable[[Run, Iterator[Event]], None] = _discard_events
    """Called once for each run, which advances as its events are consumed. `job` indexes `run.entries`."""
    stop: threading.Event = field(default_factory=threading.Event)
    pause: threading.Event = field(default_factory=threading.Event)


def open_run(
    entries: Sequence[Entry], settings: Settings, *, resume: bool = False
) -> AbstractContextManager[Run]:
    """Add a run to the history, or with `resume`, reopen the latest one of the same pairs and settings."""
    check_settings(settings)
    return begin_or_reopen_run(
        attach_pinned_baseline(entries), settings.adjust_for_pair_count(len(entries)), resume=resume
    )


def execute_run(context: RunContext, run: Run) -> None:
    """Run the pairs that have no result yet. Return early if `context.stop` is set."""
    events = context.client.run(run.iter_pending_pairs(), run.settings, context.stop, context.pause)
    context.consume_events(run, run.record(events))


def run_pairs(
    context: RunContext, entries: Sequence[Entry], settings: Settings, *, resume: bool = False
) -> Run:
    with open_run(entries, settings, resume=resume) as run:
        execute_run(context, run)
    return run


def resume_run(context: RunContext, run_id: int, entries: Sequence[Entry]) -> None:
    with reopen_run(run_id, entries) as run:
        execute_run(context, run)


def collect_results(context: RunContext, entries: Sequence[Entry], settings: Settings) -> list[Result]:
    """Run one step of a workflow, without a pinned baseline. Raise `StoppedError` if it is stopped."""
    check_settings(settings)
    with begin_run(entries, settings) as run:
        execute_run(context, run)
    if len(run.stored) < len(entries):
        raise StoppedError
    return list(run.iter_results())
