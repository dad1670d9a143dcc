"""Search field that finds text across several code views."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QTextCursor, QTextDocument
from PySide6.QtWidgets import QLineEdit

from kernelpair.gui.theme import get_colors, get_icon
from kernelpair.gui.widgets.code_view import CodeView


class SearchBox(QLineEdit):
    def __init__(self, get_views: Callable[[], Sequence[CodeView]]) -> None:
        super().__init__(placeholderText="Find", clearButtonEnabled=True)
        self.setAccessibleName("Find in the source")
        self.setToolTip("Enter finds the next, Shift+Enter the previous (Ctrl+F)")
        self.setAcceptDrops(False)
        self.addAction(get_icon("magnify", get_colors().muted), QLineEdit.ActionPosition.LeadingPosition)
        self._get_views = get_views
        self._current_view: CodeView | None = None
        self.textChanged.connect(lambda: self._find_match(backward=False, keep_match=True))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._find_match(
                backward=bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier), keep_match=False
            )
        elif event.key() == Qt.Key.Key_Escape:
            self.clear()
        else:
            super().keyPressEvent(event)

    def _find_match(self, *, backward: bool, keep_match: bool) -> None:
        """Select the next match. With `keep_match`, the current match stays selected if it still matches."""
        views = list(self._get_views())[:: -1 if backward else 1]
        start_index = views.index(self._current_view) if self._current_view in views else 0
        flags = QTextDocument.FindFlag.FindBackward if backward else QTextDocument.FindFlag(0)
        has_match = False
        for offset in range(len(views) + 1):
            view = views[(start_index + offset) % len(views)]
            cursor = view.textCursor()
            if offset:
                cursor.movePosition(
                    QTextCursor.MoveOperation.End if backward else QTextCursor.MoveOperation.Start
                )
            elif keep_match:
                cursor.setPosition(cursor.selectionStart())
            match = view.document().find(self.text(), cursor, flags)
            if has_match := not match.isNull():
                break
        for other_view in views:
            if (cursor := other_view.textCursor()).hasSelection():
                cursor.setPosition(cursor.selectionStart())
                other_view.setTextCursor(cursor)
        if has_match:
            self._current_view = view
            view.setTextCursor(match)
            view.centerCursor()
            view.line_selected.emit(match.blockNumber() + 1)
        self.setStyleSheet("" if has_match or not self.text() else f"color: {get_colors().error}")
