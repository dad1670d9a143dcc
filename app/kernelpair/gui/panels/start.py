"""The start page, with a drop target, recent files and examples."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction, QIcon
from PySide6.QtWidgets import QGridLayout, QPushButton, QScrollArea, QToolButton

from kernelpair.examples import EXAMPLES, EXAMPLES_DIRECTORY, RECORDING, Example
from kernelpair.gui.theme import get_colors, get_icon
from kernelpair.gui.widgets.labels import (
    create_column,
    create_frame,
    create_label,
    create_row,
    format_caption,
)
from kernelpair.icons import LOGO

_COLUMN_COUNT = 4


class StartPage(QScrollArea):
    browse_requested = Signal()
    paths_selected = Signal(object)

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        logo = create_label()
        logo.setPixmap(QIcon(str(LOGO)).pixmap(56))
        tagline = create_label("Is it right, is it faster, and why?", "muted")
        heading = create_row(
            logo, create_column(create_label("kernelpair", "hero"), tagline, spacing=0), None, spacing=16
        )

        drop_icon = create_label()
        drop_icon.setPixmap(get_icon("tray-arrow-down", get_colors().kernel).pixmap(44))
        drop_labels = (
            drop_icon,
            create_label("Drop a PyTorch module and its kernel", "title"),
            create_label(
                "Python files, a directory or a dataset. Nothing runs until you press Run.", "muted"
            ),
        )
        for drop_label in drop_labels:
            drop_label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        browse = QPushButton("Open files…")
        browse.setProperty("role", "primary")
        browse.clicked.connect(self.browse_requested)
        self.recording = self._create_open_button("See a run recorded on a GPU", [RECORDING])
        self.resume = QPushButton(get_icon("play-pause"), "")
        self.resume.hide()
        buttons = create_row(None, browse, self.resume, self.recording, None, margin=8)
        self._drop_target = create_frame(create_column(*drop_labels, buttons, margin=36), "drop")

        self.examples = [self._create_example_card(example) for example in EXAMPLES]
        grid = QGridLayout()
        grid.setSpacing(10)
        for index, button in enumerate(self.examples):
            grid.addWidget(button, *divmod(index, _COLUMN_COUNT))
        examples = create_row(
            create_label("Examples", "heading"),
            None,
            self._create_open_button("Open all", [EXAMPLES_DIRECTORY]),
        )
        self.recent = [QToolButton() for _ in range(_COLUMN_COUNT)]
        for link in self.recent:
            link.setProperty("role", "link")
            link.setCursor(Qt.CursorShape.PointingHandCursor)
        self._recent = create_frame(
            create_row(create_label("Recent", "heading"), *self.recent, None, spacing=12)
        )
        page = create_frame(
            create_column(
                heading,
                self._drop_target,
                self._recent,
                create_column(examples, grid, spacing=10),
                spacing=22,
            )
        )
        page.setMaximumWidth(940)
        self.setProperty("role", "bare")
        self.setWidget(create_frame(create_column(None, create_row(None, (page, 20), None), None, margin=16)))

    def show_resume_button(self, run_name: str) -> None:
        self.resume.setText(f" Resume {format_caption(run_name, self, 300)}")
        self.resume.setVisible(bool(run_name))

    def show_recent(self, entries: Sequence[QAction]) -> None:
        self._recent.setVisible(bool(entries))
        for index, link in enumerate(self.recent):
            link.setVisible(index < len(entries))
            if index < len(entries):
                link.setDefaultAction(entries[index])

    def set_drag_active(self, is_active: bool) -> None:
        self._drop_target.setProperty("active", is_active)
        self._drop_target.style().polish(self._drop_target)
        self._drop_target.update()

    def _create_open_button(self, text: str, paths: object) -> QPushButton:
        button = QPushButton(text)
        button.clicked.connect(partial(self.paths_selected.emit, paths))
        return button

    def _create_example_card(self, example: Example) -> QPushButton:
        button = self._create_open_button("", example.paths)
        button.setProperty("role", "example")
        button.setAccessibleName(example.title)
        button.setAccessibleDescription(example.description)
        button.setCursor(Qt.CursorShape.PointingHandCursor)
        description = create_label(example.description, "muted")
        description.setWordWrap(True)
        button.setLayout(
            create_column(create_label(example.title, "heading"), description, None, spacing=4, margin=13)
        )
        button.setMinimumHeight(3 * button.fontMetrics().lineSpacing() + 40)
        return button
