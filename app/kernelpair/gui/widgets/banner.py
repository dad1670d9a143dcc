"""An inline message bar, used instead of a dialog."""

from PySide6.QtWidgets import QFrame, QToolButton

from kernelpair.gui.theme import get_colors, get_icon
from kernelpair.gui.widgets.labels import create_label, create_row


class Banner(QFrame):
    def __init__(self, *, closable: bool = False) -> None:
        super().__init__()
        self.setProperty("role", "banner")
        self._icon = create_label()
        self._text = create_label(wrap=True)
        layout = create_row(self._icon, (self._text, 1))
        layout.setContentsMargins(12, 7, 8, 7)
        if closable:
            close_button = QToolButton()
            close_button.setText("✕")
            close_button.setAccessibleName("Dismiss")
            close_button.clicked.connect(self.hide)
            layout.addWidget(close_button)
        self.setLayout(layout)
        self.hide()

    @property
    def text(self) -> str:
        return self._text.text()

    def show_message(
        self, text: str, icon_name: str = "information-outline", color: str | None = None
    ) -> None:
        """Show `text`, or hide the banner if `text` is empty."""
        self._icon.setPixmap(get_icon(icon_name, color or get_colors().muted).pixmap(18))
        self._text.setText(text)
        self.setVisible(bool(text))

    def show_error(self, text: str) -> None:
        self.show_message(text, "alert-circle", get_colors().error)
