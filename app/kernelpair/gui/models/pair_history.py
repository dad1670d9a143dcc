"""Loads the selected pair's revisions, baseline and sweep from the history, off the GUI thread."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from PySide6.QtCore import QObject, Qt, Signal

from kernelpair.analysis.sweep import Curve, group_curves
from kernelpair.gui.models.pair_item import PairItem
from kernelpair.model.errors import format_error
from kernelpair.model.result import Result
from kernelpair.store import revisions
from kernelpair.store.history import StoredResult, load_result
from kernelpair.store.revisions import Revision

MAX_REVISION_COUNT = 200


@dataclass(frozen=True, eq=False)
class PairHistory:
    item: PairItem | None = None
    revisions: Sequence[Revision] = ()
    pinned_revision: Revision | None = None
    baseline: Result | None = None
    curves: Sequence[Curve] = ()


class PairHistoryReader(QObject):
    loaded = Signal(object)
    failed = Signal(str)
    _request_finished = Signal(int, object)

    def __init__(self, parent: QObject, executor: ThreadPoolExecutor) -> None:
        super().__init__(parent)
        self._executor, self._latest_request_id = executor, 0
        self._request_finished.connect(self._emit_if_latest, Qt.ConnectionType.QueuedConnection)

    def request_history(self, item: PairItem, points: Sequence[PairItem]) -> None:
        """Load the history of `item` in the background, superseding any earlier request.

        If `item` is a point of a sweep, `points` are that sweep's open pairs.
        """
        self._latest_request_id = request_id = self._latest_request_id + 1
        point_results = [result for point in points if (result := point.stored or point.report_result)]

        def read_history() -> None:
            if request_id == self._latest_request_id:
                try:
                    self._request_finished.emit(request_id, _load_pair_history(item, point_results))
                except Exception as error:  # Every failure must be shown in the window.
                    self.failed.emit(format_error(error))

        with suppress(RuntimeError):  # The window is closing.
            self._executor.submit(read_history)

    def _emit_if_latest(self, request_id: int, history: PairHistory) -> None:
        if request_id == self._latest_request_id:
            self.loaded.emit(history)


def _load_pair_history(item: PairItem, points: Sequence[StoredResult | Result]) -> PairHistory:
    key = item.entry.file, item.entry.row
    points = points or [revision.stored for revision in revisions.get_latest_sweep(*key)]
    curves = group_curves(
        result if isinstance(result, Result) else _load_sweep_point(result) for result in points
    )
    pinned_revision = None if item.entry.setup.resize else revisions.get_pinned_revision(*key)
    return PairHistory(
        item,
        revisions.list_revisions(*key, MAX_REVISION_COUNT),
        pinned_revision,
        _load_baseline(pinned_revision.stored) if pinned_revision else None,
        curves,
    )


_load_baseline = lru_cache(maxsize=2)(load_result)


@lru_cache(maxsize=256)
def _load_sweep_point(stored: StoredResult) -> Result:
    """Load a result without its kernels and samples, since compiler output is most of its size."""
    return replace(load_result(stored), kernels=(), samples=())
