"""Factories for labels and layouts.

Qt auto-detects HTML in text, so user-provided text is always set as plain text or escaped.
"""

import html

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)


def create_label(text: str = "", role: str = "", *, wrap: bool = False) -> QLabel:
    widget = QLabel()
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setText(text)
    widget.setProperty("role", role)
    if wrap:
        widget.setWordWrap(True)
        widget.setMinimumWidth(1)  # otherwise one long word would widen the window
        widget.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return widget


def create_clipped_label(role: str = "") -> QLabel:
    """Return a single-line label that is clipped instead of widening its layout."""
    widget = create_label(role=role)
    widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return widget


def set_text_color(widget: QWidget, color: str) -> None:
    """Set the text color through the palette, since a style sheet would make Qt restyle `widget`."""
    palette = widget.palette()
    palette.setColor(widget.foregroundRole(), QColor(color))
    widget.setPalette(palette)


def format_caption(text: str, widget: QWidget, max_pixels: int) -> str:
    """Return `text` elided to `max_pixels` and escaped for a button or menu item.

    In those, & marks a mnemonic and a tab starts the shortcut.
    """
    elided = widget.fontMetrics().elidedText(" ".join(text.split()), Qt.TextElideMode.ElideMiddle, max_pixels)
    return elided.replace("&", "&&")


def format_tooltip(text: str) -> str:
    return f"<p>{html.escape(text)}</p>"


LayoutItem = QWidget | QLayout | None | tuple[QWidget | QLayout, int]
"""A layout item. None adds a stretch, and the integer in a tuple is the item's stretch factor."""


def create_column(*items: LayoutItem, spacing: int = 8, margin: int = 0) -> QBoxLayout:
    return _populate_layout(QVBoxLayout(), items, spacing, margin)


def create_row(*items: LayoutItem, spacing: int = 8, margin: int = 0) -> QBoxLayout:
    return _populate_layout(QHBoxLayout(), items, spacing, margin)


def _populate_layout(
    layout: QBoxLayout, items: tuple[LayoutItem, ...], spacing: int, margin: int
) -> QBoxLayout:
    layout.setSpacing(spacing)
    layout.setContentsMargins(margin, margin, margin, margin)
    for item in items:
        content, stretch = item if isinstance(item, tuple) else (item, 0)
        if content is None:
            layout.addStretch(1)
        elif isinstance(content, QWidget):
            layout.addWidget(content, stretch)
        else:
            layout.addLayout(content, stretch)
    return layout


def create_frame(layout: QLayout, role: str = "") -> QFrame:
    widget = QFrame()
    widget.setProperty("role", role)
    widget.setLayout(layout)
    return widget


def create_card(content: QWidget) -> QFrame:
    return create_frame(create_column(content, margin=3), "card")
