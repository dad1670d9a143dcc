"""Saves and restores the theme and the window layout."""

from typing import cast

from PySide6.QtCore import QObject, QSize
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QApplication, QWidget

from kernelpair.gui.commands import Commands
from kernelpair.gui.page_stack import PageStack
from kernelpair.gui.preferences import Preferences
from kernelpair.gui.theme import apply_theme, get_colors, get_theme_colors
from kernelpair.gui.widgets.device_picker import DevicePicker

DEFAULT_WINDOW_SIZE = QSize(1440, 900)


class AppearanceController(QObject):
    def __init__(
        self,
        window: QWidget,
        preferences: Preferences,
        commands: Commands,
        pages: PageStack,
        picker: DevicePicker,
    ) -> None:
        super().__init__(window)
        self._window, self._preferences, themes = window, preferences, commands.themes
        self._commands, self._pages, self._picker = commands, pages, picker
        self._restore_geometry()
        saved_actions = [
            action for action in themes.actions() if action.text() == self._preferences.get_text("theme")
        ]
        (saved_actions or themes.actions())[0].setChecked(True)
        themes.triggered.connect(self._select_theme)
        QApplication.styleHints().colorSchemeChanged.connect(self._update_theme)
        commands.reset_layout.triggered.connect(self._reset_layout)

    def save_geometry(self) -> None:
        self._preferences.save_state("window", self._window.saveGeometry())
        self._preferences.flush()

    def _restore_geometry(self) -> None:
        window = self._window
        if not window.restoreGeometry(self._preferences.get_state("window")):
            window.resize(DEFAULT_WINDOW_SIZE.boundedTo(window.screen().availableSize()))

    def _reset_layout(self) -> None:
        self._preferences.clear_layout()
        self._window.showNormal()
        self._restore_geometry()
        self._pages.workspace.restore_layout(self._preferences)

    def _select_theme(self, action: QAction) -> None:
        self._preferences.set_value("theme", action.text())
        self._update_theme()

    def _update_theme(self) -> None:
        if get_theme_colors(self._preferences.get_text("theme")) is not get_colors():
            self._pages.rebuild_pages(self._apply_theme)

    def _apply_theme(self) -> None:
        apply_theme(cast(QApplication, QApplication.instance()), self._preferences.get_text("theme"))
        self._commands.update_icons()
        self._picker.apply_theme()
