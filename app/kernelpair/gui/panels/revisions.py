"""Panel that charts a pair's GPU time across revisions and selects the baseline."""

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QMenu, QPushButton

from kernelpair.analysis.regression import Comparison
from kernelpair.gui.column_definitions import get_column_definitions
from kernelpair.gui.models.pair_history import PairHistory
from kernelpair.gui.panels.panel import Page
from kernelpair.gui.theme import MARKERS, get_colors, get_icon, get_verdict_icon
from kernelpair.gui.widgets.charts import compute_linear_ticks, compute_time_ticks, create_chart_frame
from kernelpair.gui.widgets.dot_chart import Dot, DotChart
from kernelpair.gui.widgets.labels import create_clipped_label, create_column, create_row
from kernelpair.gui.widgets.table import Table
from kernelpair.model.timing import Contender
from kernelpair.store.revisions import HEADINGS, Revision

_DEFINITIONS = {
    "Change": "Change in GPU time relative to the baseline.",
}
_MAX_ROWS = 50


class RevisionsPanel(Page):
    title = "Revisions"
    pin_requested = Signal(object)
    """Emitted with the revision to pin, or None to unpin."""
    view_requested = Signal(object)

    def __init__(self) -> None:
        self.chart = DotChart("GPU time by run")
        columns = get_column_definitions(HEADINGS, _DEFINITIONS)
        self.table = Table("Revisions", columns, stretch=1, numeric=(3, 4, 5))
        self.pin_button, self.view_button, self.export_button = map(QPushButton, ("Pin", "View", "Export"))
        self.pin_button.setToolTip(
            "Later runs are timed interleaved with the baseline, and every panel shows the change"
        )
        self.view_button.setToolTip("Show that run in every panel")
        self.export_menu = QMenu(self.export_button)
        self.export_button.setMenu(self.export_menu)
        self.gate = create_clipped_label("muted")
        chart_frame = create_chart_frame(self.chart, self.gate, min_height=60)
        buttons = create_column(self.pin_button, self.view_button, self.export_button, None, spacing=4)
        super().__init__(create_row((chart_frame, 4), (self.table, 5), buttons, spacing=12, margin=8))
        self._history, self._revisions = PairHistory(), list[Revision]()
        self._is_drawn = False
        self.table.itemSelectionChanged.connect(self._update_pin_button)
        self.table.itemActivated.connect(self.view_button.click)
        self.chart.point_selected.connect(self.view_requested)
        self.view_button.clicked.connect(lambda: self.view_requested.emit(self._selected_revision))
        self.pin_button.clicked.connect(
            lambda: self.pin_requested.emit(
                None if self._selected_revision.is_pinned else self._selected_revision
            )
        )
        self.show_history(PairHistory())

    def show_history(self, history: PairHistory) -> None:
        self._is_drawn &= (history.revisions, history.pinned_revision) == (
            self._history.revisions,
            self._history.pinned_revision,
        )
        self._history = history
        self.set_placeholder(
            ""
            if history.revisions
            else "Each run of this pair is charted here. Turn Watch on to run it on every save."
        )
        self.redraw()

    def show_gate(self, comparison: Comparison | None) -> None:
        text = (
            f"Gate {'passes' if comparison.passes else 'fails'}: {comparison.finding}" if comparison else ""
        )
        self.gate.setText(text)
        self.gate.setStyleSheet(
            f"color: {get_colors().error}" if comparison and not comparison.passes else ""
        )

    def redraw(self) -> None:
        history = self._history
        if self._is_drawn or not (history.revisions and self.isVisible()):
            return
        self._is_drawn, self._revisions = True, list(reversed(history.revisions[-_MAX_ROWS:]))
        self._revisions += (
            [history.pinned_revision]
            if history.pinned_revision and history.pinned_revision not in self._revisions
            else []
        )
        with QSignalBlocker(self.table):
            self.table.clear()
            for revision in self._revisions:
                row_item = self.table.add_row(revision.format_cells(history.pinned_revision))
                row_item.setIcon(2, get_verdict_icon(revision.stored.summary.verdict))
                if revision.is_pinned:
                    row_item.setIcon(0, get_icon("pin"))
        devices = {revision.stored.summary.checked_on for revision in self._revisions}
        self.table.setColumnHidden(len(HEADINGS) - 1, len(devices) == 1)
        self.table.setCurrentItem(self.table.get_rows()[0])
        self._draw_chart(history)

    @property
    def _selected_revision(self) -> Revision:
        return self._revisions[max(0, self.table.currentIndex().row())]

    def _update_pin_button(self) -> None:
        self.pin_button.setText("Unpin" if self._selected_revision.is_pinned else "Pin")

    def _draw_chart(self, history: PairHistory) -> None:
        """Plot the GPU time of each run. An untimed run is marked at the top of the chart."""
        colors, times_us = (
            get_colors(),
            [time_us for revision in history.revisions if (time_us := revision.stored.summary.kernel_us)],
        )
        baseline_us = history.pinned_revision and history.pinned_revision.stored.summary.kernel_us
        max_us = 1.25 * max([*times_us, baseline_us or 0]) or 1
        dots = []
        for index, revision in enumerate(history.revisions):
            summary, description = (
                revision.stored.summary,
                ", ".join(filter(None, revision.format_cells(history.pinned_revision))),
            )
            if summary.verdict.is_sound:
                color, symbol, size_pixels = colors.kernel, MARKERS[Contender.KERNEL].symbol, 7
            else:
                color, symbol, size_pixels = colors.get_verdict_color(summary.verdict), "x", 11
            dots.append(
                Dot(
                    index,
                    summary.kernel_us or 0.92 * max_us,
                    color,
                    symbol,
                    f"Run {description}",
                    revision,
                    size_pixels,
                )
            )
        timed_dots = [
            dot
            for dot, revision in zip(dots, history.revisions, strict=True)
            if revision.stored.summary.kernel_us
        ]
        self.chart.draw(dots, [timed_dots])
        if baseline_us:
            self.chart.add_horizontal_line(baseline_us, colors.get_variant_color(Contender.BASELINE))
        tick_indices = (
            int(tick) for tick, _ in compute_linear_ticks(0, max(len(dots) - 1, 6), 6) if tick < len(dots)
        )
        x_ticks = [(float(index), str(history.revisions[index].run)) for index in tick_indices]
        y_ticks = compute_time_ticks(0, max_us, 3) if times_us else []
        self.chart.set_axes((-0.5, max(len(dots), 4) - 0.5), (0, max_us), x_ticks, y_ticks)
