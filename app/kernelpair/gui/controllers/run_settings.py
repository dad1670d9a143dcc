"""Tracks the `Settings` that are selected in the toolbar."""

from dataclasses import replace

from PySide6.QtCore import QObject

from kernelpair.gui.commands import Commands
from kernelpair.gui.widgets.device_picker import DevicePicker


class RunSettings(QObject):
    """`current` is a plain attribute, so the engine thread may read it."""

    def __init__(self, parent: QObject, picker: DevicePicker, commands: Commands) -> None:
        super().__init__(parent)
        self._picker, self._commands = picker, commands
        picker.settings_changed.connect(self._update_settings)
        for action in commands.setting_toggles:
            action.toggled.connect(self._update_settings)
        self._update_settings()

    def _update_settings(self) -> None:
        commands = self._commands
        self.current = replace(
            self._picker.settings,
            timing=commands.timing,
            inspect=commands.inspect.isChecked(),
            backward=commands.backward.isChecked(),
        )
