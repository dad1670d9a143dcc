"""The dialog that selects a dataset's reference and kernel columns."""

from pathlib import Path

from PySide6.QtWidgets import QComboBox, QWidget

from kernelpair.formats.entries import SkippedFile
from kernelpair.gui.dialogs.form_dialog import FormDialog
from kernelpair.model.errors import InputError
from kernelpair.store.saved_options import save_columns


class ColumnsDialog(FormDialog):
    def __init__(self, parent: QWidget, dataset: SkippedFile) -> None:
        self._path = Path(dataset.path)
        explanation = (
            f"Choose the columns of {self._path.name} that contain the source code. The choice is saved."
        )
        super().__init__(parent, "Select the source columns", explanation)
        self.reference, self.kernel = QComboBox(), QComboBox()
        for name, combo_box, empty_label in (
            ("&Reference", self.reference, "None: it is in the kernel's column, or there is none"),
            ("&Kernel", self.kernel, "None: use what torch.compile generates"),
        ):
            combo_box.addItem(empty_label, "")
            for column in dataset.columns:
                combo_box.addItem(column, column)
            self.form.addRow(name, combo_box)

    def apply_input(self) -> None:
        columns = self.reference.currentData(), self.kernel.currentData()
        if not any(columns):
            raise InputError("Choose at least one column.")
        save_columns(self._path, columns)
