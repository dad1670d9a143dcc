"""Charts that summarize many pairs.

Their axes are logarithmic, so that speedups of 2× and 0.5× are equally far from 1×.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QWidget

from kernelpair.analysis.formatting import format_duration, format_ratio
from kernelpair.gui.models.pair_item import PairItem
from kernelpair.gui.theme import get_colors, with_alpha
from kernelpair.gui.widgets.charts import (
    compute_linear_ticks,
    compute_log_ticks,
    connect_mouse_handlers,
    find_nearest_point,
)
from kernelpair.gui.widgets.labels import create_column
from kernelpair.gui.widgets.plot import Plot

_MAX_BIN_COUNT = 48
_GRID_SIZE = 90
"""Scatter points are binned on a grid with this many cells per axis, and one per cell is drawn."""


def _create_parity_line(**line_options: Any) -> Any:
    return pg.InfiniteLine(pen=pg.mkPen(get_colors().muted, style=Qt.PenStyle.DashLine), **line_options)


class SpeedupHistogram(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("GPU time speedups")
        self.chart = Plot(self.accessibleName())
        self.chart.left.setLabel("Pairs", color=get_colors().muted)
        self.chart.bottom.setLabel("Reference time / kernel time", color=get_colors().muted)
        self._bars = [
            pg.BarGraphItem(x0=[0], width=0, height=[0], brush=color, pen=pg.mkPen(get_colors().surface))
            for color in (get_colors().reference, get_colors().kernel)  # the faster implementation's color
        ]
        for item in (*self._bars, _create_parity_line(pos=0)):
            self.chart.add(item)
        self.setLayout(create_column(self.chart))

    def show_ratios(self, ratios: NDArray[np.float64]) -> None:
        octaves = np.log2(ratios)
        low, high = int(min(-1, np.floor(octaves.min()))), int(max(1, np.ceil(octaves.max())))
        bins_per_octave = max(1, min(_MAX_BIN_COUNT, 2 * len(octaves) + 8) // (high - low))
        counts, edges = np.histogram(
            octaves, np.arange(low * bins_per_octave, high * bins_per_octave + 1) / bins_per_octave
        )
        for bars, mask in zip(self._bars, (edges[:-1] < 0, edges[:-1] >= 0), strict=True):
            bars.setOpts(x0=edges[:-1][mask], width=1 / bins_per_octave, height=counts[mask])
        step = 1 + (high - low) // 8
        ticks = [
            (octave, f"{2**octave:,}×" if octave >= 0 else f"1/{2**-octave:,}")
            for octave in range(low, high + 1)
            if octave % step == 0
        ]
        self.chart.bottom.setTicks([ticks])
        self.chart.left.setTicks(
            [[tick for tick in compute_linear_ticks(0, counts.max(), 5) if tick[0] % 1 == 0]]
        )
        self.chart.set_range((low, high), (0, counts.max() * 1.05), padding=0.03)


class TimeScatter(QWidget):
    point_selected = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        colors = get_colors()
        self.setAccessibleName("GPU time, kernel vs reference")
        self.chart = Plot(self.accessibleName())
        self.chart.bottom.setLabel("Reference", color=colors.reference)
        self.chart.left.setLabel("Kernel: below the line is faster", color=colors.kernel)
        self._dots = pg.ScatterPlotItem(size=7, pen=None, brush=with_alpha(colors.kernel, 170))
        for item in (_create_parity_line(angle=45), self._dots):
            self.chart.add(item)
        self._items: Sequence[PairItem] = ()
        self._points = np.empty((0, 2))
        connect_mouse_handlers(self.chart, self._get_tooltip, self._handle_click)
        self.setLayout(create_column(self.chart))

    def show_pairs(self, items: Sequence[PairItem], times_us: NDArray[np.float64]) -> None:
        self._items, self._points = items, np.log10(times_us)
        low, high = self._points.min() - 0.15, self._points.max() + 0.15
        cells = ((self._points - low) / (high - low) * _GRID_SIZE).astype(int) @ (_GRID_SIZE + 1, 1)
        self._dots.setData(pos=self._points[np.unique(cells, return_index=True)[1]])
        ticks = compute_log_ticks(low, high, format_duration, 7)
        for axis in (self.chart.left, self.chart.bottom):
            axis.setTicks([ticks])
        self.chart.set_range((low, high), (low, high))

    def _find_item_near(self, x: float, y: float) -> PairItem | None:
        index = find_nearest_point(self.chart, self._points, x, y)
        return None if index is None else self._items[index]

    def _get_tooltip(self, x: float, y: float) -> str:
        if (item := self._find_item_near(x, y)) and item.summary and item.summary.gpu_speedup:
            return f"{item.entry.name}: {format_ratio(item.summary.gpu_speedup)}. {item.origin}"
        return ""

    def _handle_click(self, x: float, y: float) -> None:
        if item := self._find_item_near(x, y):
            self.point_selected.emit(item)
