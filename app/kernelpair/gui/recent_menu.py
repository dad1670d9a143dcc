"""The recently opened paths, shown in the File menu and on the start page."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QWidget

from kernelpair.examples import EXAMPLES_DIRECTORY, RECORDING
from kernelpair.gui.preferences import Preferences
from kernelpair.gui.widgets.labels import format_caption, format_tooltip

MAX_PATHS_PER_ENTRY = 50
"""A larger selection is most of a directory, and is not worth storing path by path."""
_MAX_NAME_WIDTH_PX = 220


class RecentMenu(QMenu):
    paths_selected = Signal(object)
    changed = Signal()

    def __init__(self, parent: QWidget, preferences: Preferences) -> None:
        super().__init__("Open Recen&t", parent, toolTipsVisible=True)
        self._preferences = preferences
        self.entries: list[QAction] = []
        self._populate_menu()

    def add_paths(self, paths: Sequence[Path]) -> None:
        is_bundled_example = all(
            path == RECORDING or EXAMPLES_DIRECTORY in (path, path.parent) for path in paths
        )
        if len(paths) <= MAX_PATHS_PER_ENTRY and not is_bundled_example:
            self._preferences.recent_paths = [tuple(paths), *self._preferences.recent_paths]
            self._populate_menu()

    def _clear_entries(self) -> None:
        self._preferences.recent_paths = []
        self._populate_menu()

    def _populate_menu(self) -> None:
        for action in self.actions():
            self.removeAction(action)
            action.deleteLater()  # This may be the action that is being triggered.
        self.entries = []
        for paths in self._preferences.recent_paths:
            names = ", ".join(path.name for path in paths)
            action = QAction(format_caption(names, self, _MAX_NAME_WIDTH_PX), self)
            action.triggered.connect(lambda _=False, paths=paths: self.paths_selected.emit(paths))
            action.setToolTip("".join(format_tooltip(str(path)) for path in paths))
            self.entries.append(action)
        self.addActions(self.entries)
        self.addSeparator()
        self.addAction("&Clear This List", self._clear_entries)
        self.setEnabled(bool(self.entries))
        self.changed.emit()
