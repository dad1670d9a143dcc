"""Read-only code view with line numbers, gutter annotations and marked lines."""

from collections.abc import Collection, Iterator, Mapping

from PySide6.QtCore import QRect, Qt, QTimer, Signal
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontDatabase,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QTextCursor,
)
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from kernelpair.gui.theme import get_colors, with_alpha
from kernelpair.gui.widgets.highlighter import Highlighter

_LINES_ABOVE_MARK = 3
_CHUNK_CHARACTERS = 60_000


def create_code_font(base_font: QFont) -> QFont:
    font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
    font.setFamilies([font.family(), "monospace"])
    font.setStyleHint(QFont.StyleHint.Monospace)
    font.setPointSizeF(base_font.pointSizeF())
    return font


class CodeView(QPlainTextEdit):
    line_selected = Signal(int)
    """Emitted with the line number when the user selects a line by mouse or keyboard."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setReadOnly(True)
        self.setTextInteractionFlags(
            self.textInteractionFlags() | Qt.TextInteractionFlag.TextSelectableByKeyboard
        )
        self.setAcceptDrops(False)
        self.setFont(create_code_font(self.font()))
        self.setTabStopDistance(4 * self.fontMetrics().horizontalAdvance(" "))
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.marked_lines: frozenset[int] = frozenset()
        self.annotations: Mapping[int, str] = {}
        self._mark_color, self._text, self._annotation_characters = "", "", 0
        self._language, self._loaded_characters, self._scroll_target_line = "", 0, 1
        self.setUndoRedoEnabled(False)
        self._load_timer = QTimer(self, singleShot=True)
        self._load_timer.timeout.connect(self._load_next_chunk)
        self._highlighter = Highlighter(self.document())
        self._gutter = _Gutter(self)
        self.updateRequest.connect(self._gutter.request_repaint)

    def show_text(self, text: str, language: str = "python") -> bool:
        """Show `text`, and return whether it differs from the previous text."""
        if text == self._text:
            return False
        self._text, self.marked_lines = text, frozenset()
        self._language, self._loaded_characters, self._scroll_target_line = language, 0, 1
        self._highlighter.stop()
        self.clear()
        self._load_next_chunk()
        return True

    def _load_next_chunk(self) -> None:
        """Append the next `_CHUNK_CHARACTERS` of the text. The event loop runs between chunks."""
        start, self._loaded_characters = self._loaded_characters, self._loaded_characters + _CHUNK_CHARACTERS
        cursor = QTextCursor(self.document())
        cursor.movePosition(QTextCursor.MoveOperation.End)
        cursor.insertText(self._text[start : self._loaded_characters])
        if not start:
            self.moveCursor(QTextCursor.MoveOperation.Start)
        self._update_gutter_geometry()
        self.scroll_to(self._scroll_target_line)
        if self._loaded_characters < len(self._text):
            self._load_timer.start()
        else:
            self._load_timer.stop()
            self._highlighter.start(self._text, self._language)

    def set_annotations(self, annotations: Mapping[int, str]) -> None:
        self.annotations, self._annotation_characters = (
            annotations,
            max((len(text) + 1 for text in annotations.values()), default=0),
        )
        self._update_gutter_geometry()

    def mark(self, lines: Collection[int], color: str = "", *, scroll: bool = True) -> None:
        self.marked_lines, self._mark_color = frozenset(lines), color
        if lines and scroll:
            self.scroll_to(min(lines))
        self.viewport().update()

    def scroll_to(self, line: int) -> None:
        self._scroll_target_line = line
        self.verticalScrollBar().setValue(line - 1 - _LINES_ABOVE_MARK)

    def iter_visible_lines(self) -> Iterator[tuple[int, QRect]]:
        block = self.firstVisibleBlock()
        while block.isValid():
            rect = self.blockBoundingGeometry(block).translated(self.contentOffset()).toRect()
            if rect.top() > self.viewport().height():
                return
            yield block.blockNumber() + 1, rect
            block = block.next()

    def paintEvent(self, event: QPaintEvent) -> None:
        # One Python line can map to thousands of SASS lines, and setting that many Qt selections is slow,
        # so the marks are painted directly.
        with QPainter(self.viewport()) as painter:
            for line_number, rect in self.iter_visible_lines():
                if line_number in self.marked_lines:
                    painter.fillRect(
                        0, rect.top(), self.width(), rect.height(), with_alpha(self._mark_color, 45)
                    )
        super().paintEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        if event.button() == Qt.MouseButton.LeftButton:
            self.line_selected.emit(self.textCursor().blockNumber() + 1)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        previous_block = self.textCursor().blockNumber()
        super().keyPressEvent(event)
        if (current_block := self.textCursor().blockNumber()) != previous_block:
            self.line_selected.emit(current_block + 1)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._update_gutter_geometry()

    @property
    def line_number_width(self) -> int:
        return self.fontMetrics().horizontalAdvance("9" * (len(str(self.blockCount())) + 1))

    def _update_gutter_geometry(self) -> None:
        width = self.line_number_width + self.fontMetrics().horizontalAdvance(
            "9" * (self._annotation_characters + 1)
        )
        self.setViewportMargins(width, 0, 0, 0)
        self._gutter.setGeometry(self.frameWidth(), self.frameWidth(), width, self.viewport().height())
        self._gutter.update()


class _Gutter(QWidget):
    def __init__(self, view: CodeView) -> None:
        super().__init__(view)
        self._view = view

    def request_repaint(self) -> None:
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        view, colors, align_right = self._view, get_colors(), Qt.AlignmentFlag.AlignRight
        annotation_width = self.width() - view.fontMetrics().horizontalAdvance("9")
        with QPainter(self) as painter:
            painter.setFont(view.font())
            for line_number, rect in view.iter_visible_lines():
                painter.setPen(
                    QColor(colors.text) if line_number in view.marked_lines else with_alpha(colors.muted, 150)
                )
                painter.drawText(
                    QRect(0, rect.top(), view.line_number_width, rect.height()), align_right, str(line_number)
                )
                painter.setPen(QColor(colors.kernel))
                painter.drawText(
                    QRect(0, rect.top(), annotation_width, rect.height()),
                    align_right,
                    view.annotations.get(line_number, ""),
                )
