"""Incremental syntax highlighting with Pygments, in time slices of `TIME_SLICE_S`."""

import time
from collections.abc import Iterator
from functools import cache
from typing import Any

from pygments.lexers import get_lexer_by_name
from pygments.styles import get_style_by_name
from PySide6.QtCore import QObject
from PySide6.QtGui import QColor, QTextCharFormat, QTextDocument, QTextLayout

from kernelpair.gui.palettes import DARK, LIGHT
from kernelpair.gui.step_runner import StepRunner
from kernelpair.gui.theme import get_colors

TIME_SLICE_S = 0.005


@cache
def _get_token_format(token: Any, syntax: str) -> QTextCharFormat:
    text_format = QTextCharFormat()
    styles = get_style_by_name(syntax)
    while not styles.styles_token(token):  # a lexer may define custom token types
        token = token.parent
    style = styles.style_for_token(token)
    if style["color"] and "Error" not in token:
        text_format.setForeground(QColor(f"#{style['color']}"))
    return text_format


def load_lexers() -> None:
    for language in ("python", "llvm", "ptx", "c"):
        get_lexer_by_name(language)
    for theme in (DARK, LIGHT):
        get_style_by_name(theme.syntax_style)


class Highlighter(QObject):
    """Highlighter that lexes the whole text, because a line's tokens depend on context such as docstrings."""

    def __init__(self, document: QTextDocument) -> None:
        super().__init__(document)
        self._document = document
        self._steps = StepRunner(self)

    def start(self, text: str, language: str) -> None:
        self._steps.set_steps(_iter_time_slices(self._highlight_lines(text, language)))
        self._steps.run_next_step()

    def stop(self) -> None:
        self._steps.set_steps(None)

    def _highlight_lines(self, text: str, language: str) -> Iterator[None]:
        block, ranges, position = self._document.firstBlock(), [], 0
        for token, value in get_lexer_by_name(language, stripnl=False).get_tokens(text):
            for fragment in value.splitlines(keepends=True):
                span: Any = QTextLayout.FormatRange()
                span.start, span.format = position, _get_token_format(token, get_colors().syntax_style)
                span.length = len(fragment.encode("utf-16-le", "replace")) // 2  # UTF-16 code units
                ranges.append(span)
                position += span.length
                if fragment.endswith("\n") and block.isValid():
                    block.layout().setFormats(ranges)
                    self._document.markContentsDirty(block.position(), block.length())
                    block, ranges, position = block.next(), [], 0
                    yield


def _iter_time_slices(steps: Iterator[None]) -> Iterator[None]:
    deadline = 0.0
    for _ in steps:
        if time.monotonic() > deadline:
            yield
            deadline = time.monotonic() + TIME_SLICE_S
