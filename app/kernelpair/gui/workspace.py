"""The page that shows the open pairs. Every panel follows the selected pair and kernel."""

from collections.abc import Iterator
from itertools import cycle

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QTabWidget, QWidget

from kernelpair.analysis.kernels import find_main_kernel
from kernelpair.analysis.regression import Comparison
from kernelpair.gui.captions import build_extra_sources, format_caveats
from kernelpair.gui.models.pair_history import PairHistory, PairHistoryReader
from kernelpair.gui.models.pair_item import PairItem
from kernelpair.gui.models.pair_list import PairList
from kernelpair.gui.models.session import Session
from kernelpair.gui.panel_layout import PanelLayout
from kernelpair.gui.panels.panel import Page, Panel
from kernelpair.gui.panels.source import PATCH
from kernelpair.gui.step_runner import STEP_INTERVAL_MS, StepRunner
from kernelpair.gui.theme import get_colors
from kernelpair.model.measurements import Kernel
from kernelpair.model.outcome import Blame
from kernelpair.model.pair import Location, Side
from kernelpair.model.result import Result

REDRAW_DELAY_MS, SUMMARY_REFRESH_MS = 100, 300
WATCH_REDRAW_DELAY_MS = 700
"""Most watched runs finish within this delay, so the panels are not cleared between results."""


class Workspace(PanelLayout):
    refreshed = Signal()

    def __init__(self, parent: QWidget, session: Session, overview_action: QAction) -> None:
        super().__init__(parent)
        self._session, self._overview_action = session, overview_action
        self.pair_history = PairHistory()
        self.comparison: Comparison | None = None
        """The comparison of the displayed result with its pair's baseline."""
        self._history_reader = PairHistoryReader(self, session.executor)
        self._selected_kernel: Kernel | None = None
        """The kernel that the user selected. It survives a rerun, which starts with no kernels."""
        self._item: PairItem | None = None
        self._shown_result: Result | None = None
        self._last_drawn_result: Result | None = None
        self.drawing = StepRunner(self)

    def build(self, pairs: PairList) -> Iterator[None]:
        yield from super().build(pairs)
        session, overview_action = self._session, self._overview_action
        self.pairs.overview_button.setDefaultAction(overview_action)
        # Redraws are throttled, since events can arrive much faster than it is useful to draw them.
        self._redraw_timer = QTimer(self, singleShot=True)
        self._redraw_timer.timeout.connect(self._refresh_when_idle)
        self._summary_timer = QTimer(self, singleShot=True, interval=SUMMARY_REFRESH_MS)
        # The two refreshes alternate, since each iterates over every pair.
        refresh_functions = cycle((self.pairs.refresh, self._refresh_summaries))
        self._summary_timer.timeout.connect(lambda: next(refresh_functions)())
        session.state_changed.connect(self._on_state_changed)
        self.right_stack.setCurrentIndex(overview_action.isChecked())
        overview_action.toggled.connect(self.right_stack.setCurrentIndex)
        overview_action.toggled.connect(self._refresh_list_and_overview)
        self.pairs.activated.connect(self._hide_overview)
        self.overview.pair_selected.connect(self.pairs.select)
        self.overview.filter_selected.connect(self.pairs.filter.setText)
        session.item_changed.connect(self._on_item_changed)
        self.pairs.current_changed.connect(self.refresh)
        self.ranking.pair_selected.connect(self.pairs.select)
        self._history_reader.loaded.connect(self._on_history_loaded)
        self._history_reader.failed.connect(session.failed)
        for panel in self.panels:
            panel.kernel_selected.connect(self.select_kernel)
            panel.line_selected.connect(self._show_source_line)

    @property
    def is_drawn(self) -> bool:
        return self.drawing.is_idle and not self._redraw_timer.isActive()

    def refresh(self) -> None:
        self.drawing.set_steps(self._draw_incrementally())
        self.drawing.run_next_step()

    def _draw_incrementally(self) -> Iterator[None]:
        """Draw the selected pair in steps, starting with the headline."""
        if (item := self.pairs.current) is None:
            return
        result = item.live_result if item.is_queued else item.finished_result
        if item is not self._item:
            self._item, self._selected_kernel, self.pair_history = item, None, PairHistory(item)
            self.reload_pair_history()
        baseline = self._show_headline(item)
        pair = result.pair if result else item.entry.read()
        self.banner.show_message(*format_caveats(item, result, self.comparison))
        yield
        self.source.show_pair(pair)
        self.source.show_extra_texts(build_extra_sources(pair, result, baseline))
        kernel = _find_matching_kernel(result, self._selected_kernel) if result else None
        self.source.show_kernel(kernel)
        is_new, self._shown_result = result is not self._last_drawn_result, result
        if is_new and result:
            self._highlight_outcome_in_source(result)
        for tabs, pages in self.pages_by_tab_widget.items():
            yield
            if tabs is self.details:
                self.sweep.show_curves(self.pair_history.curves, None if pair.setup.resize else pair)
            else:
                self.revisions.show_history(self.pair_history)
                self.revisions.show_gate(self.comparison)
                self.ranking.show_items(self._session.pairs.items, item)
            kernel = _find_matching_kernel(result, self._selected_kernel) if result else None
            for panel in (page for page in pages if isinstance(page, Panel)):
                panel.show_result(result, kernel, baseline)
            if is_new and result:
                self._select_relevant_tab(result, tabs)
        if item.live_result and self.gpu.has_content and self.activity not in self.selected_tab_indices:
            self.activity.setCurrentWidget(self.gpu)
        self._last_drawn_result = result
        self.refreshed.emit()

    def show_page(self, page: Page) -> None:
        """Switch to `page`, and record it as the user's selection."""
        self._hide_overview()
        for tabs in self.tabs:
            if (index := tabs.indexOf(page)) >= 0:
                self.selected_tab_indices[tabs] = index
                tabs.setCurrentIndex(index)

    def focus_page(self, page: Page) -> None:
        self.show_page(page)
        if self.details.isAncestorOf(page):
            self.source.side_by_side_button.setChecked(False)
        next(tabs for tabs in self.tabs if tabs.isAncestorOf(page)).setFocus()

    def focus_source_widget(self, widget: QWidget) -> None:
        self._hide_overview()
        widget.setFocus(Qt.FocusReason.ShortcutFocusReason)

    def reload_pair_history(self) -> None:
        if item := self.pairs.current:
            entry, items = item.entry, self._session.pairs.items if item.entry.setup.resize else ()
            points = [
                other
                for other in items
                if other.entry.setup.resize and (other.entry.file, other.entry.row) == (entry.file, entry.row)
            ]
            self._history_reader.request_history(item, points if len(points) > 1 else [])

    def refresh_overview(self) -> None:
        if self._overview_action.isChecked():
            self.overview.show_items(self._session.pairs.items)

    def select_kernel(self, kernel: Kernel) -> None:
        self._selected_kernel = kernel
        self.source.show_kernel(kernel, reveal=True)
        for panel in self.panels:
            panel.show_result(self._shown_result, kernel, panel.baseline)

    def _refresh_when_idle(self) -> None:
        """Refresh once the current draw ends, so that frequent events cannot starve the last panels."""
        if self.drawing.is_idle:
            self.refresh()
        else:
            self._redraw_timer.start(STEP_INTERVAL_MS)

    def _show_headline(self, item: PairItem) -> Result | None:
        """Update the headline and return the baseline, or None if the baseline is the displayed result."""
        pinned_revision, result = (
            self.pair_history.pinned_revision,
            None if item.is_queued else item.finished_result,
        )
        baseline = (
            self.pair_history.baseline
            if pinned_revision and (item.is_queued or pinned_revision.stored != item.stored)
            else None
        )
        self.comparison = Comparison(baseline, result) if baseline and result and result.outcome else None
        self.headline.show_item(item, self.comparison)
        return baseline

    def _on_history_loaded(self, history: PairHistory) -> None:
        if history.item is self._item:
            self.pair_history = history
            self.refresh()

    def _refresh_summaries(self) -> None:
        self.refresh_overview()
        self.ranking.redraw()
        if self.sweep.isVisible():
            self.reload_pair_history()

    def _on_state_changed(self) -> None:
        if self._session.running_items:
            self.pairs.view.viewport().update()
            if not self._summary_timer.isActive():
                self._summary_timer.start()
        else:
            self._refresh_list_and_overview()
            self.reload_pair_history()

    def _refresh_list_and_overview(self) -> None:
        self.pairs.refresh()
        self.refresh_overview()

    def _hide_overview(self) -> None:
        self._overview_action.setChecked(False)

    def _show_source_line(self, location: Location, side: Side) -> None:
        self.source.mark(location, get_colors().get_side_color(side), reveal=True, prefer=side)

    def _highlight_outcome_in_source(self, result: Result) -> None:
        if (outcome := result.outcome) and outcome.location:
            side = Side.REFERENCE if outcome.blame is Blame.REFERENCE else Side.KERNEL
            self.source.mark(outcome.location, get_colors().error, reveal=True, prefer=side)
        if outcome and result.tuning and result.tuning.winner:
            self.source.select_tab(PATCH)

    def _select_relevant_tab(self, result: Result, tabs: QTabWidget) -> None:
        """Select the most relevant panel in `tabs` that has content for `result`."""
        if result.outcome is None:
            return
        pages = self.pages_by_tab_widget[tabs]
        failure_panels = (self.check, self.log) if result.outcome.blame and not result.timing else ()
        selected_pages = [pages[self.selected_tab_indices[tabs]]] if tabs in self.selected_tab_indices else []
        if (
            selected_pages
            and selected_pages[0] in (self.sweep, self.tune, self.revisions, self.ranking)
            and not failure_panels
        ):
            return
        fallback_panels = (panel for panel in (*failure_panels, *pages) if panel in self.panels)
        candidates = (
            page for page in (*selected_pages, *fallback_panels) if page in pages and page.has_content
        )
        tabs.setCurrentWidget(next(candidates, pages[tabs.currentIndex()]))

    def _on_item_changed(self, item: PairItem | None) -> None:
        if (current := self._item) is None or item not in (None, current):
            return
        is_watched = current.is_queued and self._session.watched_item is not None
        if item and not item.is_queued:  # The headline is painted before the charts.
            self._show_headline(item)
            self.headline.repaint_now()
            self._redraw_timer.start(0)
        elif not self._redraw_timer.isActive():
            self._redraw_timer.start(WATCH_REDRAW_DELAY_MS if is_watched else REDRAW_DELAY_MS)
        if is_watched and self.headline.verdict.text() != current.status.capitalize():
            self._show_headline(current)


def _find_matching_kernel(result: Result, previous: Kernel | None) -> Kernel | None:
    matches = (
        kernel
        for kernel in result.kernels
        if previous
        and (kernel.side, kernel.name, kernel.grid) == (previous.side, previous.name, previous.grid)
    )
    return next(matches, None) or find_main_kernel(result) or next(iter(result.kernels), None)
