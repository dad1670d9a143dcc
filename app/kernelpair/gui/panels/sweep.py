"""Panel that shows a pair's verdict and speedup across input sizes and dtypes."""

import math
from collections.abc import Callable, Sequence

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QComboBox, QPushButton

from kernelpair.analysis.formatting import format_duration, format_rate
from kernelpair.analysis.sweep import NOT_APPLICABLE, Curve, Point
from kernelpair.gui.column_definitions import get_column_definitions
from kernelpair.gui.panels.panel import Page
from kernelpair.gui.theme import MARKERS, get_colors, get_verdict_icon
from kernelpair.gui.widgets.banner import Banner
from kernelpair.gui.widgets.charts import compute_log_ticks, create_chart_frame, create_side_legend
from kernelpair.gui.widgets.dot_chart import Dot, DotChart
from kernelpair.gui.widgets.labels import (
    create_column,
    create_frame,
    create_label,
    create_row,
    format_tooltip,
)
from kernelpair.gui.widgets.table import Table
from kernelpair.model.outcome import Verdict
from kernelpair.model.pair import Pair
from kernelpair.model.timing import Contender
from kernelpair.reporting.sweep_text import (
    POINT_HEADINGS,
    describe_curve,
    format_curve_title,
    format_point_cells,
)

_VARIANTS = (Contender.REFERENCE, Contender.KERNEL)
_DEFINITIONS = {
    "Size": "The size of the swept dimension.",
    "Reference": "GPU time, from a cold L2.",
    "Kernel": "GPU time, from a cold L2.",
    "GPU speedup": "The reference's GPU time divided by the kernel's.",
    "Call speedup": "The same for wall time per call, which includes launch overhead.",
    "Throughput": "Bytes of inputs, weights and outputs, divided by the kernel's GPU time.",
}


class SweepPanel(Page):
    title = "Sweep"
    point_requested = Signal(object)

    def __init__(self) -> None:
        self.picker, self.export_button = QComboBox(), QPushButton("Export CSV…")
        self.picker.setAccessibleName("Dimension and dtype")
        self.summary, self._stale_banner = create_label(wrap=True), Banner()
        hint = create_label(
            "A gray band marks a crossover. Double-click a size, or press Enter, to open its result.",
            "muted",
            wrap=True,
        )
        self.times, self.rates = DotChart("GPU time"), DotChart("Throughput", label_pixels=70)
        chart_frames = (
            create_chart_frame(self.times, create_side_legend(_VARIANTS), min_height=130),
            create_chart_frame(self.rates, min_height=130),
        )
        self._charts = create_frame(
            create_row(*((chart_frame, 1) for chart_frame in chart_frames), spacing=16)
        )
        columns = get_column_definitions(POINT_HEADINGS, _DEFINITIONS)
        self.table = Table("Points", columns, stretch=1, numeric=(0, *range(2, len(columns))))
        parts = (
            create_row((self.picker, 1), self.export_button),
            self._stale_banner,
            self.summary,
            (self._charts, 100),
            self.table,
            hint,
        )
        super().__init__(
            create_column(*parts, None, spacing=10, margin=12), is_scrollable=True, action_text="Sweep…"
        )
        self.curves: Sequence[Curve] = ()
        self._drawn_curve: Curve | None = None
        self.picker.currentIndexChanged.connect(self.redraw)
        self.table.itemActivated.connect(self._open_row)
        for chart in (self.times, self.rates):
            chart.point_selected.connect(self.point_requested)
        self.show_curves((), None)

    def show_curves(self, curves: Sequence[Curve], pair: Pair | None) -> None:
        if curves is not self.curves:
            with QSignalBlocker(self.picker):
                selected_title = self.picker.currentText()
                self.picker.clear()
                for curve in curves:
                    self.picker.addItem(_get_curve_icon(curve), format_curve_title(curve))
                failing_index = next((index for index, curve in enumerate(curves) if not curve.passes), 0)
                self.picker.setCurrentIndex(
                    selected_index
                    if (selected_index := self.picker.findText(selected_title)) >= 0
                    else failing_index
                )
        self.curves = curves
        swept_sources = [curve.points[0].result.pair.sources for curve in curves if curve.axis.isdecimal()]
        is_stale = (
            pair and swept_sources and not pair.has_generated_file and pair.sources not in swept_sources
        )
        self._stale_banner.show_message(
            "The source has changed since this sweep." if is_stale else "", "alert", get_colors().warning
        )
        self.set_placeholder("" if curves else "Check and time this pair at other sizes and dtypes.")
        self.redraw()

    def redraw(self) -> None:
        if not (self.curves and self.isVisible()) or self._drawn_curve is (
            curve := self.curves[self.picker.currentIndex()]
        ):
            return
        self._drawn_curve = curve
        self.summary.setText(describe_curve(curve))
        self.table.clear()
        for point in curve.points:
            row_item, outcome = self.table.add_row(format_point_cells(point)), point.result.outcome
            if outcome:
                row_item.setToolTip(1, format_tooltip(outcome.reason))
                if point.status != NOT_APPLICABLE:
                    row_item.setIcon(1, get_verdict_icon(outcome.verdict))
        self.table.fit_rows()
        is_timed = any(point.get_time_us(Contender.KERNEL) for point in curve.points)
        self._charts.setVisible(is_timed)
        if is_timed:
            _draw_curve(self.times, curve, Point.get_time_us, format_duration)
            _draw_curve(self.rates, curve, Point.compute_bytes_per_s, lambda value: format_rate(value, "B"))

    def _open_row(self) -> None:
        if self._drawn_curve:
            self.point_requested.emit(self._drawn_curve.points[self.table.currentIndex().row()].result)


def _get_curve_icon(curve: Curve) -> QIcon:
    return get_verdict_icon(Verdict.CORRECT if curve.passes else Verdict.INCORRECT)


def _draw_curve(
    chart: DotChart,
    curve: Curve,
    get_value: Callable[[Point, Contender], float | None],
    format_value: Callable[[float], str],
) -> None:
    """Plot `curve` in log10 coordinates. A size that fails is marked at the top of the chart."""
    colors = get_colors()
    lines = [
        [
            Dot(
                math.log10(point.size),
                math.log10(value),
                colors.get_variant_color(variant),
                MARKERS[variant].symbol,
                f"{variant.label} at {point.size:,}: {format_value(value)}",
                point.result,
                7,
            )
            for point in curve.points
            if (value := get_value(point, variant))
        ]
        for variant in _VARIANTS
    ]
    dots = [dot for line in lines for dot in line]
    low, high = min(dot.y for dot in dots), max(dot.y for dot in dots)
    margin = max(0.1, 0.12 * (high - low))
    dots += (
        Dot(
            math.log10(point.size),
            high + margin,
            colors.error,
            "x",
            f"{point.size:,}: {point.status}",
            point.result,
            11,
        )
        for point in curve.points
        if point.result.timing is None and point.status != NOT_APPLICABLE
    )
    chart.draw(dots, lines)
    for crossover in curve.crossovers:
        chart.add_band(math.log10(crossover.below), math.log10(crossover.above))
    x_range = min(dot.x for dot in dots) - 0.25, max(dot.x for dot in dots) + 0.25
    y_range = low - margin, high + 2 * margin
    chart.set_axes(
        x_range,
        y_range,
        compute_log_ticks(*x_range, _format_size, 5),
        compute_log_ticks(*y_range, format_value, 5),
    )


def _format_size(size: float) -> str:
    return f"{size / 1e6:g}M" if size >= 1e6 else f"{size / 1e3:g}k" if size >= 1e3 else f"{size:g}"
