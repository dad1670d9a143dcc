"""Scatter chart with tooltips, clickable points and optional connecting lines."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QWidget

from kernelpair.gui.theme import get_colors, with_alpha
from kernelpair.gui.widgets.charts import connect_mouse_handlers, find_nearest_point
from kernelpair.gui.widgets.labels import create_column
from kernelpair.gui.widgets.plot import GRID_ALPHA, Plot

Ticks = list[tuple[float, str]]


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    color: Any
    symbol: str
    tooltip: str
    payload: object = None
    size_pixels: int = 8


class DotChart(QWidget):
    point_selected = Signal(object)

    def __init__(self, name: str, label_pixels: int = 58) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.dots: Sequence[Dot] = ()
        self._plot = Plot(name)
        self._plot.left.setWidth(label_pixels)
        self._plot.left.setGrid(GRID_ALPHA)
        connect_mouse_handlers(self._plot, self._get_tooltip, self._handle_click)
        self.setLayout(create_column(self._plot))

    def draw(self, dots: Sequence[Dot], lines: Sequence[Sequence[Dot]] = ()) -> None:
        self.dots = dots
        self._plot.clear()
        for line in filter(None, lines):
            self._plot.add_line(
                [dot.x for dot in line], [dot.y for dot in line], with_alpha(line[0].color, 150)
            )
        brushes = {id(dot.color): pg.mkBrush(dot.color) for dot in dots}
        spots = [
            {
                "pos": (dot.x, dot.y),
                "size": dot.size_pixels,
                "symbol": dot.symbol,
                "brush": brushes[id(dot.color)],
            }
            for dot in dots
        ]
        self._plot.add(pg.ScatterPlotItem(spots, pen=None))

    def set_axes(
        self, x_range: tuple[float, float], y_range: tuple[float, float], x_ticks: Ticks, y_ticks: Ticks
    ) -> None:
        self._plot.set_range(x_range, y_range)
        self._plot.bottom.setTicks([x_ticks])
        self._plot.left.setTicks([y_ticks])

    def add_horizontal_line(self, y: float, color: str) -> None:
        self._plot.add(pg.InfiniteLine(y, angle=0, pen=pg.mkPen(color, style=Qt.PenStyle.DashLine)))

    def add_band(self, left: float, right: float) -> None:
        band = pg.LinearRegionItem(
            (left, right), brush=with_alpha(get_colors().muted, 45), pen=pg.mkPen(None), movable=False
        )
        band.setZValue(-10)
        self._plot.add(band)

    def _find_dot_near(self, x: float, y: float) -> Dot | None:
        index = find_nearest_point(
            self._plot, np.array([(dot.x, dot.y) for dot in self.dots]).reshape(-1, 2), x, y
        )
        return None if index is None else self.dots[index]

    def _get_tooltip(self, x: float, y: float) -> str:
        return dot.tooltip if (dot := self._find_dot_near(x, y)) else ""

    def _handle_click(self, x: float, y: float) -> None:
        if dot := self._find_dot_near(x, y):
            self.point_selected.emit(dot.payload)
