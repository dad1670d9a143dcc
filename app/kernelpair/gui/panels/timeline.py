"""Panel that shows the GPU activity of one call of each implementation on a time axis."""

from collections import defaultdict

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent

from kernelpair.analysis.formatting import format_count, format_duration
from kernelpair.analysis.kernels import count_launches, get_side_kernels, shorten_kernel_name
from kernelpair.gui.panels.panel import Panel
from kernelpair.gui.theme import get_colors, with_alpha
from kernelpair.gui.widgets.charts import compute_time_ticks, connect_mouse_handlers
from kernelpair.gui.widgets.labels import create_column
from kernelpair.gui.widgets.plot import GRID_ALPHA, Plot
from kernelpair.model.result import Result
from kernelpair.model.timing import Contender, Span
from kernelpair.reporting import baseline_diff, result_text

_ROW_HEIGHT_FRACTION, _MAX_ROW_PIXELS = 0.7, 40
_LABEL_PIXELS, _MIN_NAME_PIXELS = 170, 45


class TimelinePanel(Panel):
    title = "Timeline"
    initial_placeholder = "Run the pair on a GPU to see each implementation's kernels in order."

    def __init__(self) -> None:
        self.chart = Plot("A typical call of each implementation")
        self.chart.view.invertY()
        self.chart.left.setWidth(_LABEL_PIXELS)
        self.chart.left.setStyle(hideOverlappingLabels=False)
        self.chart.bottom.setGrid(GRID_ALPHA)
        self._boxes: list[tuple[float, float, Contender, Span]] = []
        self._end_us = 1.0
        super().__init__(create_column((self.chart, 100), None, spacing=0, margin=10))
        connect_mouse_handlers(self.chart, self._get_tooltip, self._handle_click)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.redraw()  # kernel names are elided to the new width

    def describe_changes(self, baseline: Result, result: Result) -> list[str]:
        return baseline_diff.describe_timeline_changes(baseline, result)

    def select_data(self, result: Result) -> object:
        timelines = [timing.timeline for timing in result.timed_sides]
        return any(timelines) and (timelines, result.kernels, self.kernel, self.width())

    def get_empty_reason(self, result: Result) -> str:
        return (
            "Per-kernel timing requires CUPTI." if result.timing else result_text.get_untimed_reason(result)
        )

    def draw(self, result: Result) -> None:
        colors, timings = get_colors(), result.timed_sides
        self._end_us = max(span.start_us + span.duration_us for timing in timings for span in timing.timeline)
        self._boxes = []
        self.chart.clear()
        self.chart.setMaximumHeight(_MAX_ROW_PIXELS * (len(timings) + 1))
        for row_index, timing in enumerate(timings):
            streams = sorted({span.stream for span in timing.timeline})
            height = _ROW_HEIGHT_FRACTION / (len(streams) or 1)
            boxes = [
                (
                    row_index - _ROW_HEIGHT_FRACTION / 2 + height * streams.index(span.stream),
                    height,
                    timing.side,
                    span,
                )
                for span in timing.timeline
            ]
            self._boxes += boxes
            if boxes:
                self._draw_variant(timing.side, [top for top, *_ in boxes], height, timing.timeline)
        names = (
            f"{timing.side.label}: {format_count(count_launches(result, timing.side) or 0, 'kernel')}"
            for timing in timings
        )
        self.chart.left.setTicks([list(enumerate(names))])
        self.chart.left.setTextPen(colors.text)
        self.chart.bottom.setTicks([compute_time_ticks(0, self._end_us, 8)])
        self.chart.set_range((0, self._end_us), (-0.5, len(timings) - 0.5), padding=0.01)

    def _draw_variant(
        self, variant: Contender, tops: list[float], height: float, spans: tuple[Span, ...]
    ) -> None:
        colors, selected = get_colors(), self.kernel
        boxes_by_style = defaultdict(list)
        for top, span in zip(tops, spans, strict=True):
            is_selected = bool(selected and selected.side is variant and selected.name == span.name)
            boxes_by_style[span.is_copy, is_selected].append((span.start_us, span.duration_us, top))
        for (is_copy, is_selected), boxes in boxes_by_style.items():
            starts_us, durations_us, box_tops = np.array(boxes).T
            self.chart.add(
                pg.BarGraphItem(
                    x0=starts_us,
                    width=np.maximum(durations_us, self._end_us / 1500),
                    y0=box_tops,
                    height=height,
                    brush=with_alpha(colors.get_variant_color(variant), 110 if is_copy else 255),
                    pen=pg.mkPen(colors.text if is_selected else None, width=2),
                )
            )
        plot_pixels = 0.95 * (self.width() - _LABEL_PIXELS)
        for top, span in zip(tops, spans, strict=True):
            name_pixels = int(plot_pixels * span.duration_us / self._end_us) - 10
            if name_pixels >= _MIN_NAME_PIXELS:
                name = self.fontMetrics().elidedText(
                    shorten_kernel_name(span.name), Qt.TextElideMode.ElideRight, name_pixels
                )
                text = pg.TextItem(name, colors.surface, anchor=(0, 0.5))
                text.setPos(span.start_us, top + height / 2)
                self.chart.add(text)

    def _find_span_at(self, x: float, y: float) -> tuple[Contender, Span] | None:
        tolerance_us = self._end_us / 400
        for top, height, variant, span in self._boxes:
            if (
                top <= y <= top + height
                and -tolerance_us <= x - span.start_us <= span.duration_us + tolerance_us
            ):
                return variant, span
        return None

    def _get_tooltip(self, x: float, y: float) -> str:
        if hit := self._find_span_at(x, y):
            return f"{shorten_kernel_name(hit[1].name)}: {format_duration(hit[1].duration_us)}"
        return "A typical call, from a cold L2. Tracing widens the gaps slightly."

    def _handle_click(self, x: float, y: float) -> None:
        if (hit := self._find_span_at(x, y)) and self._result:
            variant, span = hit
            for kernel in [
                kernel for kernel in get_side_kernels(self._result, variant) if kernel.name == span.name
            ][:1]:
                self.kernel_selected.emit(kernel)
