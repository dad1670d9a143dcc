"""Export of a chart or panel as a PNG or SVG image."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import pyqtgraph as pg
from PySide6.QtCore import QBuffer, QMargins, QPoint, QRect
from PySide6.QtGui import QColor, QImage, QPainter
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QGraphicsView, QWidget

from kernelpair.gui.theme import get_colors
from kernelpair.model.errors import InputError
from kernelpair.store.atomic import open_atomic

PNG_SCALE, MARGIN = 2, 12


def create_image_writer(widget: QWidget, path: Path) -> Callable[[], None]:
    """Render `widget` now, and return a thread-safe function that encodes the image and writes `path`."""
    if (suffix := path.suffix.lower()) not in (".png", ".svg"):
        raise InputError(f"Cannot write {path}: an image file name must end in .png or .svg.")
    area = QRect(QPoint(), widget.size().grownBy(QMargins(*[MARGIN] * 4)))
    rendered = _render_svg(widget, area) if suffix == ".svg" else _render_image(widget, area)

    def write_image() -> None:
        with open_atomic(path) as file:
            file.buffer.write(rendered if isinstance(rendered, bytes) else _encode_png(rendered))

    return write_image


def _render_svg(widget: QWidget, area: QRect) -> bytes:
    generator, buffer = QSvgGenerator(), QBuffer()
    generator.setOutputDevice(buffer)
    generator.setSize(area.size())
    generator.setViewBox(area)
    generator.setResolution(widget.logicalDpiX())
    generator.setTitle(widget.accessibleName())
    _paint_widget(widget, area, generator)
    return bytes(buffer.data().data())


def _render_image(widget: QWidget, area: QRect) -> QImage:
    image = QImage(area.size() * PNG_SCALE, QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(PNG_SCALE)
    _paint_widget(widget, area, image)
    return image


def _encode_png(image: QImage) -> bytes:
    image.save(buffer := QBuffer(), "PNG")  # type: ignore[call-overload]
    return bytes(buffer.data().data())


def _paint_widget(widget: QWidget, area: QRect, device: QSvgGenerator | QImage) -> None:
    items = [item for view in widget.findChildren(QGraphicsView) for item in view.scene().items()]
    with ExitStack() as stack, QPainter(device) as painter:
        for item in items:
            if isinstance(item, pg.ScatterPlotItem):  # otherwise its markers are cached pixmaps
                item.setExportMode(True, {"antialias": True})
                stack.callback(item.setExportMode, False)
        painter.fillRect(area, QColor(get_colors().surface))
        widget.render(painter, QPoint(MARGIN, MARGIN), renderFlags=QWidget.RenderFlag.DrawChildren)
