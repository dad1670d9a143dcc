"""The dialogs of the Help menu."""

from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

from PySide6.QtCore import Qt, qVersion
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QGridLayout, QLayout, QMainWindow, QMenu, QWidget

from kernelpair.gui.theme import get_verdict_icon
from kernelpair.gui.widgets.labels import create_column, create_label, create_row
from kernelpair.model.outcome import Verdict
from kernelpair.model.paths import get_home_directory


def show_verdicts(window: QWidget) -> None:
    grid = QGridLayout()
    grid.setSpacing(12)
    grid.setColumnMinimumWidth(2, 440)
    for row_index, verdict in enumerate(Verdict):
        icon_label = create_label()
        icon_label.setPixmap(get_verdict_icon(verdict).pixmap(22))
        cells = (
            icon_label,
            create_label(verdict.capitalize(), "heading"),
            create_label(verdict.description, wrap=True),
        )
        for column_index, cell in enumerate(cells):
            grid.addWidget(cell, row_index, column_index)
    hint = create_label("Hover over any metric or column heading for its definition.", "muted")
    _show_dialog(window, "Verdict definitions", create_column(grid, hint, spacing=16))


def show_shortcuts(window: QMainWindow) -> None:
    # Menus are looked up by action, since PySide's QAction.menu takes ownership of a menu and deletes it.
    columns, menus = [], {menu.menuAction(): menu for menu in window.findChildren(QMenu)}
    for menu_action in window.menuBar().actions():
        grid = QGridLayout()
        grid.setHorizontalSpacing(16)
        for row_index, action in enumerate(_iter_shortcut_actions(menu_action, menus)):
            grid.addWidget(create_label(action.iconText().rstrip("…")), row_index, 0)
            shortcut = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
            grid.addWidget(create_label(shortcut, "muted"), row_index, 1, Qt.AlignmentFlag.AlignRight)
        columns.append(create_column(create_label(menu_action.iconText(), "heading"), grid, None))
    _show_dialog(window, "Keyboard shortcuts", create_row(*columns, spacing=36))


def show_about(window: QWidget) -> None:
    title = "kernelpair"
    with suppress(PackageNotFoundError):  # The package may not be installed.
        title += f" {version('kernelpair')}"
    lines = (
        create_label("Checks a GPU kernel against its PyTorch reference for correctness and performance."),
        create_label(
            f"The history, the caches and these preferences are in {get_home_directory()}.",
            "muted",
            wrap=True,
        ),
        create_label(f"Made with Qt {qVersion()}, under the LGPL, and with pyqtgraph.", "muted"),
    )
    _show_dialog(window, title, create_column(*lines))


def _iter_shortcut_actions(action: QAction, menus: dict[QAction, QMenu]) -> Iterator[QAction]:
    if menu := menus.get(action):
        for child in menu.actions():
            yield from _iter_shortcut_actions(child, menus)
    elif not action.shortcut().isEmpty():
        yield action


def _show_dialog(window: QWidget, title: str, content: QLayout) -> None:
    dialog, buttons = QDialog(window), QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
    dialog.setWindowTitle(title)
    dialog.setLayout(create_column(create_label(title, "title"), content, buttons, spacing=16, margin=20))
    buttons.rejected.connect(dialog.reject)
    dialog.finished.connect(dialog.deleteLater)
    dialog.open()
