"""Panel that shows the pair's output, and its traceback if it failed."""

from PySide6.QtWidgets import QPlainTextEdit

from kernelpair.gui.panels.panel import Panel
from kernelpair.gui.widgets.code_view import create_code_font
from kernelpair.gui.widgets.labels import create_column
from kernelpair.model.result import Result
from kernelpair.reporting import baseline_diff


class LogPanel(Panel):
    title = "Log"
    initial_placeholder = "The pair's output appears here when it finishes."

    def __init__(self) -> None:
        self.text = QPlainTextEdit(readOnly=True)
        self.text.setAccessibleName("Log")
        self.text.setAcceptDrops(False)
        self.text.setFont(create_code_font(self.text.font()))
        self.text.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        super().__init__(create_column(self.text, margin=6))

    def describe_changes(self, baseline: Result, result: Result) -> list[str]:
        return baseline_diff.describe_log_changes(baseline, result)

    def select_data(self, result: Result) -> str:
        traceback = result.outcome.traceback if result.outcome else ""
        return f"{result.log}\n{traceback}".strip("\n")

    def get_empty_reason(self, result: Result) -> str:
        return "The pair printed nothing."

    def draw(self, result: Result) -> None:
        self.text.setPlainText(self.select_data(result))
        self.text.verticalScrollBar().setValue(self.text.blockCount())
