"""The window's state: the open pairs and the run in progress."""

import gc
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, TypeVar

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from kernelpair.formats.entries import Entry
from kernelpair.gui.engine_thread import EngineThread
from kernelpair.gui.models.pair_item import PairItem, cache_result
from kernelpair.gui.models.pair_list import PairList
from kernelpair.gui.models.pair_loader import LoadedItems, PairLoader, open_results, open_run
from kernelpair.model.errors import format_error
from kernelpair.model.events import Event, Finished, Started, Updated
from kernelpair.model.pair import make_absolute
from kernelpair.model.result import Result
from kernelpair.model.settings import Settings
from kernelpair.model.setup import Setup
from kernelpair.reporting.progress_rate import ProgressRate
from kernelpair.reporting.result_summary import ResultSummary

if TYPE_CHECKING:
    from kernelpair.store.history import StoredResult
    from kernelpair.store.run import Run
    from kernelpair.workflows.run import RunContext
    from kernelpair.workflows.watch import Watch

PROGRESS_INTERVAL_MS = 200
GC_FREEZE_MIN_PAIRS = 2000
_Value = TypeVar("_Value")


class Session(QObject):
    opened = Signal(object, object)
    """Emitted with the opened items and the skipped files."""
    opened_paths = Signal(object)
    """Emitted with the opened paths, if they contained any pair."""
    item_changed = Signal(object)
    state_changed = Signal()
    """Emitted when the state changes, and a few times a second while pairs run."""
    failed = Signal(str)
    _task_finished = Signal(object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.pairs = PairList(self)
        self.item_changed.connect(self.pairs.invalidate_search_text)
        self.running_items: Sequence[PairItem] = ()
        self.finished_count = 0
        """The number of `running_items` that have finished."""
        self.progress_rate = ProgressRate()
        self.engine = EngineThread(self)
        self.engine.run_started.connect(self._begin_run)
        self.engine.event_received.connect(self._handle_event)
        self.engine.run_ended.connect(self._end_run)
        self.engine.failed.connect(self.failed)
        self._run_id: int | None = None
        """The ID of the latest run in the history."""
        self._unfinished_items: Sequence[PairItem] = ()
        self._watch: Watch | None = None
        self.watched_item: PairItem | None = None
        self._progress_timer = QTimer(self, singleShot=True, interval=PROGRESS_INTERVAL_MS)
        self._progress_timer.timeout.connect(self.state_changed)
        self._opener, self._is_closed = PairLoader(), False
        self.executor = ThreadPoolExecutor(1)
        self._task_finished.connect(self._on_task_finished, Qt.ConnectionType.QueuedConnection)

    @property
    def summaries(self) -> list[ResultSummary]:
        return [summary for item in self.pairs.items if (summary := item.summary)]

    @property
    def is_paused(self) -> bool:
        return bool(self.running_items) and self.engine.pause.is_set()

    @property
    def can_resume(self) -> bool:
        return self.is_paused or bool(self._unfinished_items and not self.running_items)

    def run_in_background(self, function: Callable[[], _Value], callback: Callable[[_Value], object]) -> None:
        """Call `function` on the background thread, then `callback` with its result on the GUI thread."""
        self.executor.submit(function).add_done_callback(partial(self._task_finished.emit, callback))

    def open(self, paths: Sequence[Path], setup: Setup | None = None) -> None:
        paths = list(map(make_absolute, paths))
        self.run_in_background(partial(self._opener.open, paths, setup), self._add_opened_items)

    def open_results(self, results: Sequence[Result]) -> None:
        self.run_in_background(partial(open_results, results), self._add_opened_items)

    def open_run(self, run: int, *, resume: bool = False) -> None:
        """Replace the open pairs with those of `run`. Their results remain in the history."""
        self.run_in_background(partial(open_run, run, resume), self._add_opened_items)

    def set_entry(self, item: PairItem, entry: Entry) -> None:
        """Replace `item.entry`. The old result remains until the next run, with its inputs in the banner."""
        item.entry = entry
        self._refresh_all()

    def show_stored_result(self, item: PairItem, stored: "StoredResult", *, is_old: bool) -> None:
        """Show another of the pair's stored results."""
        item.stored, item.is_recorded = stored, is_old
        self._refresh_all()

    def run_items(self, items: Sequence[PairItem], settings: Settings) -> None:
        items = [item for item in items if not item.entry.question]
        entries, watch = [item.entry for item in items], self._watch if items == [self.watched_item] else None

        def run_entries(context: "RunContext") -> None:
            from kernelpair.workflows.run import run_pairs

            stop = watch.create_interruption(context.stop) if watch else context.stop
            run_pairs(replace(context, stop=stop), entries, replace(settings, is_watched=bool(watch)))

        self.start_workflow(items, run_entries)

    def start_workflow(self, items: Sequence[PairItem], workflow: Callable[["RunContext"], object]) -> None:
        """Submit `workflow`, unless one is running. `items` are the pairs of its first run."""
        if items and not self.running_items:
            self._run_id, self.finished_count = None, 0
            for item in items:
                item.is_queued = True
            self._submit(items, workflow)

    def set_watch(self, watch: "Watch | None", item: PairItem | None = None) -> None:
        self._watch, self.watched_item = watch, item
        self.engine.set_watch(watch, [item])

    def stop(self) -> None:
        self.engine.stop()

    def pause(self) -> None:
        """Pause the run once the pairs that have already started finish."""
        self.engine.pause.set()
        self.state_changed.emit()

    def resume(self) -> None:
        if self.is_paused:
            self.progress_rate = ProgressRate()
            self.engine.pause.clear()
            self.state_changed.emit()
        elif self.can_resume and self._run_id is not None:
            entries = [item.entry for item in self._unfinished_items]
            self._submit(self._unfinished_items, partial(_resume_run, self._run_id, entries))

    def clear(self) -> None:
        self.remove(self.pairs.items)

    def remove(self, items: Sequence[PairItem]) -> None:
        """Close `items`. Their results remain in the history."""
        self._opener.clear_unpaired_paths()
        self._unfinished_items = ()
        self.pairs.update_items((), items)
        self.state_changed.emit()

    def close(self) -> None:
        self._is_closed = True
        self.executor.shutdown(cancel_futures=True)
        self.engine.shutdown()

    def _submit(self, items: Sequence[PairItem], workflow: Callable[["RunContext"], object]) -> None:
        self.running_items, self.progress_rate = items, ProgressRate()
        self.engine.submit(workflow, items)
        self._refresh_all()

    def _on_task_finished(self, callback: Callable[[object], object], future: Future[object]) -> None:
        if self._is_closed:
            return
        if isinstance(error := future.exception(), Exception):
            self.failed.emit(format_error(error))
        else:
            callback(future.result())

    def _add_opened_items(self, opened: LoadedItems) -> None:
        if opened.run is not None and not self.running_items:
            self.clear()
            self._run_id, self.finished_count = opened.run, sum(item.is_recorded for item in opened.items)
            self._unfinished_items = opened.items if self.finished_count < len(opened.items) else ()
        superseded_items = [
            item
            for item in self.pairs.items
            if item.entry.is_unpaired
            and item.entry.file in opened.paired_files
            and not (item.summary or item.is_queued)
        ]
        items_by_entry = {item.entry: item for item in self.pairs.items if not item.is_recorded}
        items = [
            items_by_entry.get(item.entry, item) if items_by_entry and not item.is_recorded else item
            for item in opened.items
        ]
        for item, opened_item in zip(items, opened.items, strict=True):
            item.entry = opened_item.entry
        self.pairs.update_items(
            [item for item, opened_item in zip(items, opened.items, strict=True) if item is opened_item],
            superseded_items,
        )
        # A full collection over this many items would block the UI, and they contain no reference cycles.
        if len(items) >= GC_FREEZE_MIN_PAIRS:
            gc.freeze()
        self.opened.emit(items, opened.skipped)
        if items and opened.paths:
            self.opened_paths.emit(opened.paths)
        self.state_changed.emit()
        if opened.resume:
            self.resume()

    def _begin_run(self, run: "Run", items: Sequence[PairItem] | None) -> None:
        self.running_items, self.progress_rate = items or list(map(PairItem, run.entries)), ProgressRate()
        self._run_id, self.finished_count = run.id, len(self.running_items) - len(run.pending_indices)
        for index in run.pending_indices:
            self.running_items[index].is_queued = True
        self._refresh_all()

    def _handle_event(self, event: Event, stored: "StoredResult | None") -> None:
        item = self.running_items[event.job]
        match event:
            case Started(_, result):
                item.live_result = result
            case Updated(_, update) if item.live_result:
                item.live_result = item.live_result.apply_update(update)
            case Finished(_, result):
                if stored and len(self.running_items) == 1:
                    cache_result(stored, result)
                item.stored, item.live_result, item.is_queued, item.is_recorded = stored, None, False, False
                self.finished_count += 1
                self.progress_rate.record_completion(monotonic())
        if not self._progress_timer.isActive():
            self._progress_timer.start()
        self.item_changed.emit(item)

    def _end_run(self) -> None:
        for item in self.running_items:
            item.live_result, item.is_queued = None, False
        self._unfinished_items = (
            self.running_items if 0 < self.finished_count < len(self.running_items) else ()
        )
        self.running_items = ()
        self._refresh_all()

    def _refresh_all(self) -> None:
        self.item_changed.emit(None)
        self.state_changed.emit()


def _resume_run(run_id: int, entries: Sequence[Entry], context: "RunContext") -> None:
    from kernelpair.workflows.run import resume_run

    resume_run(context, run_id, entries)


def iter_results(items: Sequence[PairItem]) -> Iterator[Result]:
    """Snapshot the results of `items`, and return an iterator that loads them lazily on any thread."""
    from kernelpair.store.history import load_result

    results = [result for item in items if (result := item.stored or item.report_result)]
    return (result if isinstance(result, Result) else load_result(result) for result in results)
