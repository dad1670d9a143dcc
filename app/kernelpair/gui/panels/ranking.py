"""Panel that ranks the open kernels for the selected pair's reference, fastest first."""

from collections.abc import Sequence

from PySide6.QtCore import QSignalBlocker, Signal

from kernelpair.gui.column_definitions import get_column_definitions
from kernelpair.gui.models.pair_item import PairItem
from kernelpair.gui.panels.panel import Page
from kernelpair.gui.theme import get_verdict_icon
from kernelpair.gui.widgets.labels import create_column
from kernelpair.gui.widgets.table import Table
from kernelpair.reporting.ranking import RANKING_HEADINGS, RankedKernel, rank_kernels
from kernelpair.reporting.result_summary import ResultSummary

_DEFINITIONS = {
    "Wall time per call": "The speedup in wall time per call, which includes launch overhead.",
    "Slowdown vs best": "GPU time relative to that of the fastest correct kernel.",
}
_MAX_ROWS = 100


class RankingPanel(Page):
    title = "Ranking"
    pair_selected = Signal(object)

    def __init__(self) -> None:
        columns = get_column_definitions(RANKING_HEADINGS, _DEFINITIONS)
        self.table = Table(
            "Kernels for this reference", columns, stretch=0, numeric=range(2, len(RANKING_HEADINGS))
        )
        super().__init__(create_column(self.table, margin=6))
        self._items: Sequence[PairItem] = ()
        self._current: PairItem | None = None
        self._candidates: list[tuple[PairItem, ResultSummary]] = []
        self._ranking: list[RankedKernel[PairItem]] = []
        self.table.itemSelectionChanged.connect(self._emit_selection)

    def show_items(self, items: Sequence[PairItem], current: PairItem | None) -> None:
        self._items, self._current = items, current
        self.redraw()

    def redraw(self) -> None:
        if not self.isVisible():  # ranking iterates over every open pair
            return
        digest = self._current and self._current.summary and self._current.summary.reference_digest
        candidates = [
            (item, summary)
            for item in self._items
            if (summary := item.summary) and summary.reference_digest == digest
        ]
        ranking = (
            self._ranking
            if candidates == self._candidates
            else next(iter(rank_kernels(candidates, _MAX_ROWS)), [])
        )
        self._candidates = candidates
        self.set_placeholder(
            "" if ranking else "Open and run several kernels for this reference to rank them here."
        )
        with QSignalBlocker(self.table):
            if ranking != self._ranking:
                self._ranking = ranking
                self.table.clear()
                for ranked in ranking:
                    row_item, verdict = (
                        self.table.add_row((ranked.kernel.origin, *ranked.format_cells())),
                        ranked.summary.verdict,
                    )
                    row_item.setIcon(1, get_verdict_icon(verdict))
            for row_item, ranked in zip(self.table.get_rows(), ranking, strict=True):
                if ranked.kernel is self._current:
                    self.table.setCurrentItem(row_item)

    def _emit_selection(self) -> None:
        for row_item in self.table.selectedItems():
            self.pair_selected.emit(self._ranking[self.table.indexOfTopLevelItem(row_item)].kernel)
