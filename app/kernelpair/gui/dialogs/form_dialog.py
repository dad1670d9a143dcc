"""The base class of form dialogs, which stay open until their input is valid."""

from PySide6.QtWidgets import QDialog, QDialogButtonBox, QFormLayout, QWidget

from kernelpair.gui.theme import get_colors
from kernelpair.gui.widgets.banner import Banner
from kernelpair.gui.widgets.labels import create_column, create_label
from kernelpair.model.errors import InputError


class FormDialog(QDialog):
    def __init__(self, parent: QWidget, title: str, explanation: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setMinimumWidth(560)
        self.form = QFormLayout()
        self.form.setSpacing(10)
        self.error_banner = Banner()
        buttons = QDialogButtonBox(
            QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel
        )
        buttons.button(QDialogButtonBox.StandardButton.Ok).setProperty("role", "primary")
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        heading = create_column(
            create_label(title, "title", wrap=True), create_label(explanation, "muted", wrap=True), spacing=4
        )
        self.setLayout(
            create_column(heading, self.form, self.error_banner, None, buttons, spacing=16, margin=20)
        )
        self.finished.connect(self.deleteLater)

    def accept(self) -> None:
        try:
            self.apply_input()
        except InputError as error:
            self.error_banner.show_message(str(error), "alert-circle", get_colors().error)
        else:
            super().accept()

    def apply_input(self) -> None:
        """Parse and store the fields. Raise `InputError` to keep the dialog open."""
        raise NotImplementedError
