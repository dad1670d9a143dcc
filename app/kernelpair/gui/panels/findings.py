"""Panel that lists the kernel's performance findings by estimated impact, each with a suggestion."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QFrame, QLineEdit, QPushButton, QToolButton

from kernelpair.analysis.findings import Finding, detect_findings
from kernelpair.analysis.kernels import shorten_kernel_name
from kernelpair.gui.panels.panel import Panel
from kernelpair.gui.theme import get_colors, get_icon
from kernelpair.gui.widgets.code_view import create_code_font
from kernelpair.gui.widgets.labels import (
    create_clipped_label,
    create_column,
    create_frame,
    create_label,
    create_row,
)
from kernelpair.model.pair import Side
from kernelpair.model.result import Result
from kernelpair.reporting import baseline_diff
from kernelpair.reporting.ncu import build_ncu_command


class FindingsPanel(Panel):
    title = "Findings"
    initial_placeholder = "Run the pair to see its kernel's bottlenecks and suggested fixes."

    def __init__(self) -> None:
        self.cards: list[QFrame] = []
        self._card_layout, self._note = create_column(), create_label(role="muted", wrap=True)
        self.command = QLineEdit(readOnly=True)
        self.command.setAccessibleName("Nsight Compute command")
        self.command.setFont(create_code_font(self.command.font()))
        self.command.setAcceptDrops(False)
        self._command_title, copy_button = create_clipped_label("muted"), QPushButton("Copy")
        self._command_frame = create_frame(
            create_column(self._command_title, create_row((self.command, 1), copy_button), spacing=4)
        )
        super().__init__(
            create_column(self._card_layout, self._note, None, self._command_frame, spacing=10, margin=12),
            is_scrollable=True,
        )
        copy_button.clicked.connect(lambda: QApplication.clipboard().setText(self.command.text()))

    def describe_changes(self, baseline: Result, result: Result) -> list[str]:
        return baseline_diff.describe_finding_changes(baseline, result)

    def select_data(self, result: Result) -> object:
        return result.is_sound and result.kernels and (result.kernels, result.timing, result.work)

    def get_empty_reason(self, result: Result) -> str:
        return "Findings require a pair that passes the check and launches at least one kernel."

    def draw(self, result: Result) -> None:
        for card in self.cards:
            card.hide()
            card.deleteLater()
        self.cards = [self._create_card(finding) for finding in detect_findings(result)]
        for card in self.cards:
            self._card_layout.addWidget(card)
        sentences = [] if self.cards else ["No known performance problem was found."]
        sentences += [] if result.timing else ["Without a GPU, only the compiler output is analyzed."]
        self._note.setText(" ".join(sentences))
        self._note.setVisible(bool(sentences))

    def show_kernel(self, result: Result) -> None:
        command = build_ncu_command(result, self.kernel) if self.kernel else None
        self._command_frame.setVisible(command is not None)
        if self.kernel and command:
            self._command_title.setText(f"Profile {shorten_kernel_name(self.kernel.name)} in Nsight Compute")
            self.command.setText(command)
            self.command.setCursorPosition(0)

    def _create_card(self, finding: Finding) -> QFrame:
        colors, icon_label = get_colors(), create_label()
        is_good = finding.rule == "at_bandwidth_limit"
        icon_label.setPixmap(
            (
                get_icon("flag-checkered", colors.success)
                if is_good
                else get_icon("lightbulb-on-outline", colors.warning)
            ).pixmap(20)
        )
        heading = create_row((create_label(finding.title, "heading", wrap=True), 1))
        if finding.kernel:
            link = QToolButton()
            link.setText(f"Line {finding.location.line}" if finding.location else "Select")
            link.setProperty("role", "link")
            link.setCursor(Qt.CursorShape.PointingHandCursor)
            link.clicked.connect(partial(self._select_finding, finding))
            heading.addWidget(link)
        text_layout = create_column(
            heading,
            create_label(finding.evidence, wrap=True),
            create_label(finding.next_step, "muted", wrap=True),
            spacing=3,
        )
        return create_frame(
            create_row(create_column(icon_label, None), (text_layout, 1), spacing=10, margin=12), "banner"
        )

    def _select_finding(self, finding: Finding, *_: object) -> None:
        self.kernel_selected.emit(finding.kernel)
        if finding.location:
            self.line_selected.emit(finding.location, Side.KERNEL)
