"""Shared chart helpers (titles, legends, ticks, mouse handling) and the horizontal bar chart."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QFrame, QLabel, QSizePolicy, QWidget

from kernelpair.gui.theme import get_colors, with_alpha
from kernelpair.gui.widgets.labels import (
    create_clipped_label,
    create_column,
    create_frame,
    create_label,
    create_row,
    format_tooltip,
)
from kernelpair.gui.widgets.plot import Plot
from kernelpair.model.timing import Contender

HIT_RADIUS_PIXELS = 10


def create_chart_frame(chart: QWidget, header_widget: QWidget | None = None, min_height: int = 0) -> QFrame:
    """Return a frame with `chart` below its title. Image export saves this frame."""
    heading = create_clipped_label("heading")
    heading.setText(chart.accessibleName())
    if min_height:
        chart.setMinimumHeight(min_height)
        chart.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
    chart_frame = create_frame(
        create_column(
            create_row((heading, 1), *([header_widget] if header_widget else [])), (chart, 1), spacing=4
        ),
        "chart",
    )
    chart_frame.setAccessibleName(chart.accessibleName())
    return chart_frame


def find_chart_at(panel: QWidget, point: QPoint) -> QWidget | None:
    widget: QWidget | None = panel.childAt(point)
    while widget and widget.property("role") != "chart":
        widget = widget.parentWidget()
    return widget


def format_swatch(color: str, name: str, shape: str = "■") -> str:
    """Return one legend entry as rich text."""
    return f'<span style="color:{color}">{shape}</span> {name}'


def create_alpha_legend(alphas: Mapping[str, int]) -> QLabel:
    """Return a legend for bar segments, given the alpha value of each segment by name."""
    return create_legend(
        *(
            format_swatch(with_alpha(get_colors().text, alpha).name(QColor.NameFormat.HexArgb), name)
            for name, alpha in alphas.items()
        )
    )


def create_side_legend(variants: Sequence[Contender]) -> QLabel:
    shapes = {Contender.REFERENCE: "■", Contender.KERNEL: "●"}
    return create_legend(
        *(
            format_swatch(get_colors().get_variant_color(variant), variant.label, shapes[variant])
            for variant in variants
        )
    )


def create_legend(*swatches: str) -> QLabel:
    legend_label = create_label(role="muted")
    legend_label.setTextFormat(Qt.TextFormat.RichText)
    legend_label.setText(" &nbsp;".join(swatches))
    return legend_label


def connect_mouse_handlers(
    chart: Plot, get_tooltip: Callable[[float, float], str], on_click: Callable[[float, float], None]
) -> None:
    """Call `get_tooltip` on hover and `on_click` on a click, both with data coordinates."""

    def map_to_data(position: QPointF) -> tuple[float, float]:
        point = chart.view.mapSceneToView(position)
        return point.x(), point.y()

    def show_tooltip(position: QPointF) -> None:
        chart.setToolTip(format_tooltip(text) if (text := get_tooltip(*map_to_data(position))) else "")

    chart.scene().sigMouseMoved.connect(show_tooltip)
    chart.scene().sigMouseClicked.connect(lambda event: on_click(*map_to_data(event.scenePos())))


def find_nearest_point(chart: Plot, points: NDArray[np.float64], x: float, y: float) -> int | None:
    distances_pixels = np.hypot(*((points - (x, y)) / chart.view.viewPixelSize()).T)
    return (
        int(distances_pixels.argmin())
        if len(distances_pixels) and distances_pixels.min() <= HIT_RADIUS_PIXELS
        else None
    )


def compute_log_ticks(
    low: float, high: float, format_value: Callable[[float], str], count: int
) -> list[tuple[float, str]]:
    """Return up to about `count` ticks at round values, for an axis in log10 coordinates."""
    if high - low < 0.7:
        values = [value for value, _ in compute_linear_ticks(10**low, 10**high, count)]
    else:
        factors, step = (
            (1, 2, 5) if 3 * (high - low) <= count + 1 else (1,),
            1 + int((high - low) / (count + 1)),
        )
        values = [
            factor * 10.0**power for power in range(int(low) - 1, int(high) + 1, step) for factor in factors
        ]
    return [
        (math.log10(value), re.sub(r"\.0+ ", " ", format_value(value)))
        for value in values
        if low <= math.log10(value) <= high
    ]


def compute_linear_ticks(low: float, high: float, count: int) -> list[tuple[float, str]]:
    """Return up to about `count` ticks at round values between `low` and `high`."""
    min_step = (high - low) / count
    magnitude = 10 ** np.floor(np.log10(min_step))
    step = next(magnitude * factor for factor in (1, 2, 5, 10) if magnitude * factor >= min_step)
    values = step * np.arange(np.ceil(low / step), np.floor(high / step * 1.001) + 1)
    return [(float(value), f"{value:g}") for value in values]


def compute_time_ticks(low_us: float, high_us: float, count: int) -> list[tuple[float, str]]:
    unit, scale = ("s", 1e6) if high_us >= 2e6 else ("ms", 1e3) if high_us >= 2e3 else ("µs", 1)
    ticks = compute_linear_ticks(low_us / scale, high_us / scale, count)
    return [(value * scale, f"{text} {unit}" if value else text) for value, text in ticks]


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    text: str
    color: str | QColor
    segments: Sequence[tuple[float, int]] = ()
    """The value and alpha of each stacked segment."""


class BarChart(QWidget):
    """A chart of horizontal bars, each labeled with its value."""

    ROW_PIXELS = 24

    def __init__(self, name: str, label_pixels: int = 60, text_fraction: float = 0.25) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self._text_fraction = text_fraction
        self.bars: Sequence[Bar] = ()
        self._plot = Plot(name)
        self._plot.bottom.hide()
        self._plot.view.invertY()
        self._plot.left.setWidth(label_pixels)
        self._plot.left.setStyle(hideOverlappingLabels=False)
        self.setLayout(create_column(self._plot))

    def set_bars(self, bars: Sequence[Bar]) -> None:
        self.bars = bars
        self._plot.clear()
        for row_index, bar in enumerate(bars):
            segments = [(width, with_alpha(bar.color, alpha)) for width, alpha in bar.segments if width]
            sizes, brushes = zip(*segments or [(bar.value, QColor(bar.color))], strict=True)
            widths = np.array(sizes, float)
            self._plot.add(
                pg.BarGraphItem(
                    x0=widths.cumsum() - widths,
                    width=widths,
                    y=row_index,
                    height=0.7,
                    brushes=brushes,
                    pen=pg.mkPen(None),
                )
            )
            text = pg.TextItem(bar.text, get_colors().text, anchor=(-0.03, 0.5))
            text.setPos(bar.value, row_index)
            self._plot.add(text)
        self._plot.left.setTicks([[(row_index, bar.label) for row_index, bar in enumerate(bars)]])
        max_value, row_count = max((bar.value for bar in bars), default=0) or 1, len(bars) or 1
        self._plot.set_range((0, max_value * (1 + self._text_fraction)), (-0.5, row_count - 0.5))
        self.setFixedHeight(row_count * self.ROW_PIXELS + 4)
