"""The dialog that selects the kernel to tune and its search space."""

import re

from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from kernelpair.analysis.kernels import get_side_kernels
from kernelpair.gui.dialogs.form_dialog import FormDialog
from kernelpair.gui.models.pair_item import PairItem
from kernelpair.model.measurements import Kernel
from kernelpair.model.timing import Contender
from kernelpair.model.tuning import TuneOptions, parse_choices


class TuneDialog(FormDialog):
    def __init__(self, parent: QWidget, item: PairItem, selected_kernel: Kernel | None) -> None:
        explanation = (
            "Searches block sizes, warps and stages. Your file changes only if you apply the best config."
        )
        super().__init__(parent, f"Tune {item.entry.name}", explanation)
        self.options, self.kernel = TuneOptions(), QComboBox()
        self.kernel.addItem("Longest-running kernel", "")
        kernels = get_side_kernels(item.finished_result, Contender.KERNEL) if item.finished_result else []
        for name in dict.fromkeys(kernel.name for kernel in kernels if kernel.listings):
            self.kernel.addItem(name, name)
        self.kernel.setCurrentIndex(
            max(0, self.kernel.findData(selected_kernel.name if selected_kernel else ""))
        )
        self.values = QLineEdit(
            placeholderText="Default search space; or, for example, BLOCK=256,512 num_warps=4,8"
        )
        self.form.addRow("&Triton kernel", self.kernel)
        self.form.addRow("&Values", self.values)

    def apply_input(self) -> None:
        assignments = filter(None, re.split(r"[\s,;]+(?=[^\W\d]\w*\s*=)", self.values.text().strip()))
        self.options = TuneOptions(self.kernel.currentData(), parse_choices(assignments))
