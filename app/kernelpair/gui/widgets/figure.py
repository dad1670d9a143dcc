"""Widget that shows one metric in large type, with its name above and a caption below."""

from PySide6.QtWidgets import QFrame

from kernelpair.gui.theme import get_colors
from kernelpair.gui.widgets.labels import (
    create_clipped_label,
    create_column,
    create_label,
    format_tooltip,
    set_text_color,
)


class Figure(QFrame):
    def __init__(self, name: str, definition: str) -> None:
        super().__init__()
        self.value = create_label(role="title")
        self.caption = create_clipped_label("muted")
        self.setLayout(create_column(create_label(name, "muted"), self.value, self.caption, None, spacing=1))
        self.setAccessibleName(name)
        self.setToolTip(format_tooltip(definition))

    def show_value(self, value: str, caption: str = "", color: str = "") -> None:
        self.value.setText(value)
        self.setAccessibleDescription(f"{value} {caption}")
        set_text_color(self.value, color or get_colors().text)
        self.caption.setText(caption)
        self.caption.setVisible(bool(caption))
