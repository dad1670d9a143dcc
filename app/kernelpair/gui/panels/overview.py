"""Batch overview: the verdicts, speedups and failure causes of all open pairs."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QPushButton, QTreeWidgetItem, QWidget

from kernelpair.analysis.formatting import format_count, format_ratio
from kernelpair.gui.models.pair_item import PairItem
from kernelpair.gui.step_runner import StepRunner
from kernelpair.gui.theme import get_verdict_icon
from kernelpair.gui.widgets.batch_charts import SpeedupHistogram, TimeScatter
from kernelpair.gui.widgets.charts import create_chart_frame
from kernelpair.gui.widgets.figure import Figure
from kernelpair.gui.widgets.labels import create_column, create_frame, create_label, create_row
from kernelpair.gui.widgets.table import Table
from kernelpair.model.outcome import Verdict
from kernelpair.reporting.batch_summary import FAST_P, BatchSummary, summarize_batch

_MAX_CAUSE_ROWS = 60
_MEAN_DEFINITION = "The geometric mean over the correct pairs."


class OverviewPanel(QWidget):
    pair_selected = Signal(object)
    filter_selected = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.correct = Figure("Correct", "The fraction of finished pairs that are correct.")
        self.gpu, self.call = (
            Figure("GPU time speedup", _MEAN_DEFINITION),
            Figure("Wall time speedup", _MEAN_DEFINITION),
        )
        self.fast = {
            p: Figure(f"fast_{p}", f"KernelBench's fast_p: the fraction that is correct with speedup > {p}×.")
            for p in FAST_P
            if p
        }
        self.verdicts = {verdict: self._create_verdict_button(verdict) for verdict in Verdict}
        figures = create_row(
            *((figure, 1) for figure in (self.correct, self.gpu, self.call, *self.fast.values()))
        )
        self.devices = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.devices.setAccessibleName("GPU model")
        self.devices.setToolTip("Speedups are aggregated separately for each GPU model")
        self.devices.activated.connect(lambda: self.show_items(self._items))
        self._items: Sequence[PairItem] = ()
        self.drawing = StepRunner(self)
        summary_card = create_frame(
            create_column(
                figures, create_row(*self.verdicts.values(), None, self.devices, spacing=6), margin=14
            ),
            "card",
        )

        self.histogram, self.scatter = SpeedupHistogram(), TimeScatter()
        self.scatter.point_selected.connect(self.pair_selected)
        cards = (
            create_frame(create_column(create_chart_frame(chart, min_height=140), margin=12), "card")
            for chart in (self.histogram, self.scatter)
        )
        self._charts = create_frame(create_row(*((card, 1) for card in cards)))
        headings = {
            "Pairs": "The number of pairs that failed with this cause.",
            "Verdict": "",
            "Cause": "Click a cause to list its pairs.",
        }
        self.causes = Table("Failures by cause", headings, stretch=2, numeric=[0])
        self.causes.itemClicked.connect(self._filter_by_cause)
        self.causes.itemActivated.connect(self._filter_by_cause)
        self._no_causes = create_label(role="muted")
        self._no_causes.setAlignment(Qt.AlignmentFlag.AlignCenter)
        failures = create_column(
            create_label("Failures by cause", "heading"), (self.causes, 1), (self._no_causes, 1), margin=12
        )
        self.setLayout(create_column(summary_card, (self._charts, 3), (create_frame(failures, "card"), 2)))

    def show_items(self, items: Sequence[PairItem]) -> None:
        self.drawing.set_steps(self._draw(items))
        self.drawing.run_next_step()

    def _draw(self, items: Sequence[PairItem]) -> Iterator[None]:
        yield  # coalesces consecutive calls of show_items
        summaries = [item.summary for item in items]
        overview = summarize_batch(filter(None, summaries))
        yield
        self._items, device = items, self._update_device_list(overview)
        is_timed = [
            bool(summary and summary.gpu_speedup and not summary.cause and device in ("", summary.checked_on))
            for summary in summaries
        ]
        timed_summaries = list(filter(None, compress(summaries, is_timed)))
        self._show_figures(
            overview, overview.by_device.get(device, overview), len(items), len(timed_summaries)
        )
        self._show_causes(overview)
        yield
        self._charts.setVisible(bool(timed_summaries))
        if timed_summaries:
            self.histogram.show_ratios(np.array([summary.gpu_speedup for summary in timed_summaries]))
            yield
            times_us = np.array(
                [
                    [summary.reference_us for summary in timed_summaries],
                    [summary.kernel_us for summary in timed_summaries],
                ]
            )
            yield
            self.scatter.show_pairs(list(compress(items, is_timed)), times_us.T)

    def _update_device_list(self, overview: BatchSummary) -> str:
        """Update the device list and return the device whose speedups are shown.

        Return "" unless the results come from several devices.
        """
        if list(overview.by_device) != [
            self.devices.itemData(index) for index in range(self.devices.count())
        ]:
            selected_device = self.devices.currentData()
            self.devices.clear()
            for name in overview.by_device:
                self.devices.addItem(f"Speedups on {name}", name)
            self.devices.setCurrentIndex(max(0, self.devices.findData(selected_device)))
        self.devices.setVisible(bool(overview.by_device))
        return self.devices.currentData() or ""

    def _show_figures(
        self, overview: BatchSummary, device_overview: BatchSummary, total_count: int, timed_count: int
    ) -> None:
        done_count, correct_count = overview.verdicts.total(), overview.verdicts[Verdict.CORRECT]
        remaining = f", {total_count - done_count:,} remaining" if done_count < total_count else ""
        self.correct.show_value(
            f"{correct_count / done_count:.1%}" if done_count else "–",
            f"{correct_count:,} of {done_count:,}{remaining}",
        )
        for figure, ratio in (
            (self.gpu, device_overview.gpu_speedup),
            (self.call, device_overview.call_speedup),
        ):
            figure.show_value(
                *(
                    (format_ratio(ratio), f"mean of {format_count(timed_count, 'pair')}")
                    if ratio
                    else ("–", "none timed")
                )
            )
        for p, figure in self.fast.items():
            fraction = device_overview.fast_p.get(p)
            figure.show_value("–" if fraction is None else f"{fraction:.1%}", f"correct and over {p}×")
        for verdict, button in self.verdicts.items():
            button.setText(f" {overview.verdicts[verdict]:,} {verdict}")
            button.setVisible(verdict in overview.verdicts)

    def _show_causes(self, overview: BatchSummary) -> None:
        scroll_position = self.causes.verticalScrollBar().value()
        self.causes.clear()
        for verdict, cause, count in overview.causes[:_MAX_CAUSE_ROWS]:
            row_item = self.causes.add_row((f"{count:,}", verdict.value, cause))
            row_item.setIcon(1, get_verdict_icon(verdict))
        if omitted := overview.causes[_MAX_CAUSE_ROWS:]:
            self.causes.add_row(
                (f"{sum(count for *_, count in omitted):,}", "", format_count(len(omitted), "rarer cause"))
            )
        self.causes.verticalScrollBar().setValue(scroll_position)
        self.causes.setVisible(bool(overview.causes))
        self._no_causes.setVisible(not overview.causes)
        self._no_causes.setText(
            "No pair has failed." if overview.verdicts else "Failures appear here as pairs finish."
        )

    def _create_verdict_button(self, verdict: Verdict) -> QPushButton:
        button = QPushButton(get_verdict_icon(verdict), "")
        button.setToolTip("List these pairs")
        button.clicked.connect(lambda: self.filter_selected.emit(verdict.value))
        return button

    def _filter_by_cause(self, row_item: QTreeWidgetItem) -> None:
        if row_item.text(1):
            self.filter_selected.emit(f"{row_item.text(1)}: {row_item.text(2)}")
