"""Base widget of every chart: a view box and two axes.

It replaces pyqtgraph's PlotWidget, which creates about 100 menu widgets for each of some two dozen charts.
"""

from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import ArrayLike
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QGraphicsGridLayout, QGraphicsView, QSizePolicy

from kernelpair.gui.theme import get_colors

Range = tuple[float, float]
GRID_ALPHA = 127


class Plot(pg.GraphicsView):  # type: ignore[misc]
    def __init__(self, name: str) -> None:
        colors = get_colors()
        super().__init__(background=colors.surface)
        self.setAccessibleName(name)
        self.setAntialiasing(True)
        self.setAcceptDrops(False)  # the main window handles all drops
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        # A cached background would be exported to SVG as a bitmap.
        self.setCacheMode(QGraphicsView.CacheModeFlag.CacheNone)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)  # the panel provides the menu
        self.setMinimumSize(80, 24)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.view = pg.ViewBox(enableMouse=False, enableMenu=False)
        self.view.disableAutoRange()
        self.left, self.bottom = axes = [
            pg.AxisItem(orientation, pen=colors.border, textPen=colors.muted, linkView=self.view)
            for orientation in ("left", "bottom")
        ]
        for axis in axes:
            axis.setZValue(-1000)  # draws the grid behind the data
            axis.setStyle(tickLength=0, tickTextOffset=6, maxTextLevel=0, maxTickLevel=0)
        grid = QGraphicsGridLayout()
        grid.setContentsMargins(1, 1, 1, 1)
        grid.setSpacing(0)
        for item, cell in ((self.left, (0, 0)), (self.view, (0, 1)), (self.bottom, (1, 1))):
            grid.addItem(item, *cell)
        grid.setRowStretchFactor(0, 1)
        grid.setColumnStretchFactor(1, 1)
        self.centralWidget.setLayout(grid)

    def add(self, item: Any) -> None:
        self.view.addItem(item, ignoreBounds=True)

    def add_line(self, xs: ArrayLike, ys: ArrayLike, color: str | QColor | None, **style: Any) -> None:
        # The pen width is in device pixels.
        style["pen"] = color and pg.mkPen(color, width=1.5 * self.devicePixelRatio())
        self.add(pg.PlotCurveItem(np.asarray(xs, float), np.asarray(ys, float), antialias=True, **style))

    def clear(self) -> None:
        self.view.clear()

    def set_range(self, x_range: Range, y_range: Range, padding: float = 0) -> None:
        self.view.setRange(xRange=x_range, yRange=y_range, padding=padding)
