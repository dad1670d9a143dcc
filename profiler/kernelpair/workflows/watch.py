"""Runs pairs again whenever their files are saved."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from time import monotonic

from kernelpair.formats.entries import Entry
from kernelpair.model.errors import InputError, StoppedError
from kernelpair.model.events import Event, Finished, Updated
from kernelpair.model.result import Update
from kernelpair.model.settings import Settings
from kernelpair.workflows.file_watcher import POLL_INTERVAL_S, FileWatcher
from kernelpair.workflows.run import RunContext, run_pairs

MAX_WATCHED_PAIRS = 200


class Watch:
    """The watched pairs, and which of them must run again. It outlives a stop, so `run` may be called again.

    `get_entries` and `get_settings` are called before each run, so that the options may change in between.
    """

    def __init__(
        self, get_entries: Callable[[], Sequence[Entry]], get_settings: Callable[[], Settings]
    ) -> None:
        if len(entries := get_entries()) > MAX_WATCHED_PAIRS:
            raise InputError(
                f"There are {len(entries):,} pairs, and at most {MAX_WATCHED_PAIRS} can be watched."
            )
        self._get_entries, self._get_settings = get_entries, get_settings
        self._files_by_pair = [set(entry.files) for entry in entries]
        self._file_watcher = FileWatcher(set().union(*self._files_by_pair))
        self._pending_indices = set(range(len(entries)))
        self._saved_files: set[str] = set()
        self._polled_at_s = 0.0

    @property
    def settings(self) -> Settings:
        return replace(self._get_settings(), is_watched=True)

    @property
    def has_pending_pairs(self) -> bool:
        return bool(self._pending_indices or self._saved_files)

    def run(self, context: RunContext) -> Iterator[None]:
        """Run until `context.stop` is set. Yield whenever every pair has a result of its saved files."""
        interruption = self.create_interruption(context.stop)
        while not context.stop.is_set():
            saved_files, self._saved_files = self._saved_files, set()
            self._pending_indices.update(
                i for i, files in enumerate(self._files_by_pair) if files & saved_files
            )
            if indices := sorted(self._pending_indices):
                self._run_pairs(replace(context, stop=interruption), indices)
                if not interruption.is_set():
                    yield
                    with suppress(StoppedError):
                        context.client.warm_workers(self.settings, interruption)
            while not interruption.is_set():
                context.stop.wait(POLL_INTERVAL_S)

    def cancel_pending_pairs(self) -> None:
        """Skip the pending pairs until the next save. Any thread may call this."""
        self._pending_indices.clear()

    def create_interruption(self, stop: threading.Event) -> threading.Event:
        """Return an event that is set once `stop` is, or a watched file is saved."""
        return _PolledEvent(lambda: self._poll_files() or stop.is_set())

    def _poll_files(self) -> bool:
        if monotonic() - self._polled_at_s >= POLL_INTERVAL_S:
            self._saved_files |= self._file_watcher.poll()
            self._polled_at_s = monotonic()
        return bool(self._saved_files)

    def _run_pairs(self, context: RunContext, indices: list[int]) -> None:
        def observe_event(event: Event) -> Event:
            index = indices[event.job]
            match event:
                case Updated(_, Update(helpers=helpers, libraries=libraries)):
                    imported_files = self._file_watcher.add_imported_files(
                        (helpers or {}).values(), libraries or ()
                    )
                    self._files_by_pair[index] |= imported_files
                case Finished():
                    self._pending_indices.discard(index)
            return event

        observed_context = replace(
            context,
            consume_events=lambda run, events: context.consume_events(run, map(observe_event, events)),
        )
        entries = self._get_entries()
        run_pairs(observed_context, [entries[index] for index in indices], self.settings)


class _PolledEvent(threading.Event):
    """An event that supports only `is_set`. The engine calls it at every step, so polling needs no thread."""

    def __init__(self, poll: Callable[[], bool]) -> None:
        super().__init__()
        self._poll = poll

    def is_set(self) -> bool:
        return self._poll()
