"""Persists the theme, layout and recent files. They are not essential, so invalid values are ignored."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from PySide6.QtCore import QByteArray, QSettings

from kernelpair.model.paths import get_home_directory

MAX_RECENT_ENTRIES = 10
Paths = tuple[Path, ...]


class Preferences:
    def __init__(self) -> None:
        self._settings = QSettings(str(get_home_directory() / "window.ini"), QSettings.Format.IniFormat)

    def get_text(self, name: str) -> str:
        return str(self._settings.value(name) or "")

    def set_value(self, name: str, value: str | QByteArray) -> None:
        self._settings.setValue(name, value)

    def get_state(self, name: str) -> QByteArray:
        """Return the saved state of the window or splitter `name`, or an empty array if there is none."""
        return (
            value if isinstance(value := self._settings.value(f"layout/{name}"), QByteArray) else QByteArray()
        )

    def save_state(self, name: str, state: QByteArray) -> None:
        self.set_value(f"layout/{name}", state)

    def clear_layout(self) -> None:
        self._settings.remove("layout")

    @property
    def recent_paths(self) -> list[Paths]:
        """The groups of paths that were opened together, most recent first."""
        with suppress(ValueError, TypeError):
            groups: Any = json.loads(self.get_text("recent"))
            return [tuple(map(Path, group)) for group in groups if group]
        return []

    @recent_paths.setter
    def recent_paths(self, groups: list[Paths]) -> None:
        self.set_value("recent", json.dumps(list(dict.fromkeys(groups))[:MAX_RECENT_ENTRIES], default=str))

    def flush(self) -> None:
        self._settings.sync()
