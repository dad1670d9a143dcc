"""The dialog that selects the sizes and dtypes of a sweep."""

from PySide6.QtWidgets import QCheckBox, QLineEdit, QWidget

from kernelpair.gui.dialogs.form_dialog import FormDialog
from kernelpair.gui.models.pair_item import PairItem
from kernelpair.gui.widgets.labels import create_label, create_row
from kernelpair.model.setup import FLOAT_DTYPES, parse_positive_integers
from kernelpair.workflows.sweep import MAX_DEFAULT_AXES, SweepOptions, get_input_lengths


class SweepDialog(FormDialog):
    def __init__(self, parent: QWidget, item: PairItem) -> None:
        explanation = "Every point is checked and timed. All dimensions of one length change together."
        super().__init__(parent, f"Sweep {item.entry.name}", explanation)
        self.options, result = SweepOptions(), item.finished_result
        lengths = ", ".join(map(str, get_input_lengths(result)[:MAX_DEFAULT_AXES])) if result else ""
        self.axes = QLineEdit(placeholderText=f"{lengths or 'The longest lengths'}; or a constant's name")
        self.sizes = QLineEdit(
            placeholderText="Geometric sizes and edge cases; or a list such as 1, 127, 4096"
        )
        self.dtypes = [QCheckBox(name) for name in FLOAT_DTYPES]
        if result and result.inputs:
            self.form.addRow("Inputs", create_label(", ".join(map(str, result.inputs)), wrap=True))
        self.form.addRow("&Lengths to vary", self.axes)
        self.form.addRow("&Sizes", self.sizes)
        self.form.addRow("Dtypes", create_row(*self.dtypes, None, spacing=14))
        self.form.addRow("", create_label("If none is selected, the pair's own dtypes are used.", "muted"))

    def apply_input(self) -> None:
        self.options = SweepOptions(
            tuple(self.axes.text().replace(",", " ").split()),
            parse_positive_integers(self.sizes.text()),
            tuple(
                name for name, checkbox in zip(FLOAT_DTYPES, self.dtypes, strict=True) if checkbox.isChecked()
            ),
        )
