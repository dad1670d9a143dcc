"""Base classes of the result panels."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QShowEvent
from PySide6.QtWidgets import QFrame, QLayout, QMenu, QPushButton, QScrollArea, QStackedWidget

from kernelpair.gui.widgets.charts import find_chart_at
from kernelpair.gui.widgets.labels import create_column, create_frame, create_label, create_row
from kernelpair.model.measurements import Kernel
from kernelpair.model.result import Result

NOT_INSPECTED_HINT = "Run this pair individually, with Run Selected, to inspect it."


class Page(QStackedWidget):
    """A tab that shows its content, or a placeholder sentence instead of an empty chart."""

    title = ""
    image_requested = Signal(object)

    def __init__(self, content: QLayout, *, is_scrollable: bool = False, action_text: str = "") -> None:
        """Create the page. A non-empty `action_text` adds a button to the placeholder."""
        super().__init__()
        self.content = page = create_frame(content, "plain")
        if is_scrollable:
            page = QScrollArea(widgetResizable=True)
            page.setFrameShape(QFrame.Shape.NoFrame)
            page.setAccessibleName(self.title)
            page.setWidget(self.content)
        self._placeholder, self.changes = (
            create_label(role="muted", wrap=True),
            create_label(role="change", wrap=True),
        )
        self._placeholder.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.action_button = QPushButton(action_text)
        self.addWidget(
            create_frame(
                create_column(
                    None, self._placeholder, create_row(None, self.action_button, None), None, margin=16
                )
            )
        )
        self.addWidget(create_frame(create_column(self.changes, (page, 1), spacing=0)))
        self.action_button.setVisible(bool(action_text))
        self.changes.hide()

    @property
    def has_content(self) -> bool:
        return self.currentIndex() == 1

    def set_placeholder(self, text: str) -> None:
        """Show `text` as the placeholder, or show the content if `text` is empty."""
        self._placeholder.setText(text)
        self.setCurrentIndex(not text)

    def redraw(self) -> None:
        """Redraw the content if the page is visible."""
        raise NotImplementedError

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self.redraw()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if not self.has_content:
            return
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        if chart := find_chart_at(self, event.pos()):
            menu.addAction("Save Chart as PNG or SVG…", lambda: self.image_requested.emit(chart))
        menu.addAction("Save Panel as PNG or SVG…", lambda: self.image_requested.emit(self.content))
        menu.popup(event.globalPos())


class Panel(Page):
    """A page that displays a single result."""

    initial_placeholder = ""
    kernel_selected = Signal(object)
    line_selected = Signal(object, object)
    """Emitted with a `Location` and the `Side` whose source contains it."""
    kernel: Kernel | None = None
    """The selected kernel, which all panels share."""
    baseline: Result | None = None
    _result: Result | None = None
    _drawn_data: object = None

    def show_result(self, result: Result | None, kernel: Kernel | None, baseline: Result | None) -> None:
        self._result, self.kernel, self.baseline = result, kernel, baseline
        self.redraw()

    def redraw(self) -> None:
        result = self._result
        data = self.select_data(result) if result else None
        if result is None or not data:
            pending_text = (
                "Results appear here as the pair runs."
                if result and self.action_button.isHidden()
                else self.initial_placeholder
            )
            self._placeholder.setText(
                self.get_empty_reason(result) if result and result.outcome else pending_text
            )
        elif self.isVisible():
            if data != self._drawn_data:
                self.draw(result)
            self._drawn_data = data
            self.show_kernel(result)
            changes = (
                self.describe_changes(self.baseline, result) if self.baseline and result.outcome else None
            )
            self.changes.setText(
                f"Since the baseline: {'; '.join(changes or ['no change'])}".rstrip(".") + "."
            )
            self.changes.setVisible(changes is not None)
        self.setCurrentIndex(bool(data))

    def describe_changes(self, baseline: Result, result: Result) -> list[str] | None:
        """Return the differences from `baseline` in this panel's data, or None if it has no comparison."""
        return None

    def select_data(self, result: Result) -> object:
        """Return the part of `result` that is drawn. `draw` is called only when this value changes."""
        raise NotImplementedError

    def draw(self, result: Result) -> None:
        raise NotImplementedError

    def show_kernel(self, result: Result) -> None:
        """Update the panel for the selected kernel, where that does not require `draw`."""

    def get_empty_reason(self, result: Result) -> str:
        return "The pair ended before this data was collected."
