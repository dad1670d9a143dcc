"""The dialog that edits a pair's `Setup`: its entry points, inputs, weights and precision."""

from PySide6.QtWidgets import QComboBox, QFileDialog, QFormLayout, QLineEdit, QPushButton, QWidget

from kernelpair.formats.entries import Entry, strip_option_hint
from kernelpair.formats.source_index import SourceIndex
from kernelpair.gui.dialogs.form_dialog import FormDialog
from kernelpair.gui.theme import get_colors, get_icon
from kernelpair.gui.widgets.labels import create_column, create_label, create_row
from kernelpair.model.errors import InputError
from kernelpair.model.pair import Pair, ProgramKind, Side
from kernelpair.model.setup import AUTOCAST_DTYPES, FLOAT_DTYPES, Setup
from kernelpair.store.saved_options import save_setup

_INPUT_SYNTAX_HELP = "A shape (4x128, 4x128:float16, 32:int64:0..1000), a value (0.5, =7) or a tensor file."


def index_sources(pair: Pair) -> dict[Side, SourceIndex]:
    return {
        side: SourceIndex(pair.get_program(side).source)
        for side in Side
        if pair.get_program(side).kind is ProgramKind.CODE
    }


class SetupDialog(FormDialog):
    def __init__(self, parent: QWidget, entry: Entry) -> None:
        super().__init__(
            parent,
            f"Inputs for {entry.name}",
            "Empty fields use the values from the files. The options are saved.",
        )
        self.entry = entry
        pair, setup = entry.read(), entry.setup
        self.entry_point_boxes: dict[Side, QComboBox] = {}
        self._outlines = index_sources(pair)
        for side, outline in self._outlines.items():
            combo_box = self.entry_point_boxes[side] = QComboBox(editable=True)
            combo_box.addItems([definition.name for definition in outline.definitions])
            default_name = (outline.reference_candidates or [""])[-1] if side is Side.REFERENCE else ""
            combo_box.setCurrentText(pair.get_program(side).entry or default_name)
            combo_box.currentTextChanged.connect(self._update_field_labels)
            self.form.addRow(side.label, combo_box)
        self._discovered_names = {side: pair.get_program(side).entry for side in Side}

        self.inputs: list[QLineEdit] = []
        self._input_rows = QFormLayout()
        add_button = QPushButton("Add", autoDefault=False)
        add_button.setAccessibleName("Add an input")
        add_button.clicked.connect(lambda: self._add_input(""))
        self.form.addRow(
            "Inputs",
            create_column(
                self._input_rows,
                create_row((create_label(_INPUT_SYNTAX_HELP, "muted", wrap=True), 1), add_button),
            ),
        )
        self.init = QLineEdit(setup.init)
        self.weights = self._create_file_field(setup.weights, "A state dict: .safetensors or .pt")
        self.dtype = _create_combo_box("As written", FLOAT_DTYPES, setup.dtype)
        self.autocast = _create_combo_box("Off", AUTOCAST_DTYPES, setup.autocast)
        self.rtol, self.atol = (
            QLineEdit(value, placeholderText=f"{name}: from the problem")
            for name, value in (("rtol", setup.rtol), ("atol", setup.atol))
        )
        self.domain = QLineEdit(
            setup.domain, placeholderText="Wherever the reference is finite; or given, positive, x=0..1"
        )
        self.mode = _create_combo_box(
            "Eval, falling back to training",
            ("train", "eval"),
            "train" if setup.train else "eval" if setup.eval else "",
        )
        self.inplace = QLineEdit(
            " ".join(setup.inplace), placeholderText="Arguments that the kernel may overwrite: q k"
        )
        for name, field in {
            "&Constructor": self.init,
            "&Weights": self.weights,
            "&Dtype": self.dtype,
            "&Autocast": self.autocast,
            "&Mode": self.mode,
        }.items():
            self.form.addRow(name, field)
        self.form.addRow("Tolerance", create_row(self.rtol, self.atol))
        self.form.addRow("D&omain", self.domain)
        self.form.addRow("In &place", self.inplace)
        for spec in setup.inputs or ("",):
            self._add_input(spec)
        self.inputs[0].setFocus()

    def apply_input(self) -> None:
        # A discovered name that the user did not change is not stored, so that it follows edits to the file.
        previous_names = {Side.REFERENCE: self.entry.setup.entry, Side.KERNEL: self.entry.setup.kernel_entry}
        names = {side: combo_box.currentText().strip() for side, combo_box in self.entry_point_boxes.items()}
        names = {
            side: name
            for side, name in names.items()
            if previous_names[side] or name != self._discovered_names[side]
        }
        setup = Setup(
            names.get(Side.REFERENCE, ""),
            names.get(Side.KERNEL, ""),
            tuple(filter(None, (field.text().strip() for field in self.inputs))),
            self.init.text().strip(),
            self.weights.text().strip(),
            self.dtype.currentData(),
            self.autocast.currentData(),
            rtol=self.rtol.text().strip(),
            atol=self.atol.text().strip(),
            domain=self.domain.text().strip(),
            train=self.mode.currentData() == "train",
            eval=self.mode.currentData() == "eval",
            inplace=tuple(self.inplace.text().split()),
        )
        updated_entry = self.entry.apply_setup(setup.normalize())
        if updated_entry.question:
            raise InputError(strip_option_hint(updated_entry.question))
        save_setup(updated_entry)
        self.entry = updated_entry

    def _add_input(self, spec: str) -> None:
        self.inputs.append(self._create_file_field(spec, "Such as 4x128"))
        self._input_rows.addRow(create_label(role="muted"), self.inputs[-1])
        self._update_field_labels()

    def _update_field_labels(self) -> None:
        """Label the input fields with the selected class's parameter names."""
        side = next(iter(self.entry_point_boxes), None)
        definition = side and self._outlines[side].get_definition(self.entry_point_boxes[side].currentText())
        names = (definition and definition.parameters) or ()
        self.init.setPlaceholderText(
            ", ".join(f"{name}=…" for name in (definition.init_parameters if definition else ()))
        )
        for index, field in enumerate(self.inputs):
            name = names[index] if index < len(names) else str(index + 1)
            field.setAccessibleName(f"Input {name}")
            self._input_rows.labelForField(field).setProperty("text", name)
        if len(self.inputs) < len(names):
            self._add_input("")

    def _create_file_field(self, text: str, example: str) -> QLineEdit:
        def browse_file() -> None:
            if name := QFileDialog.getOpenFileName(
                self, "Open", "", "Tensors (*.safetensors *.pt *.pth *.bin)"
            )[0]:
                field.setText(name)

        field = QLineEdit(text, placeholderText=example)
        action = field.addAction(
            get_icon("folder-open-outline", get_colors().muted), QLineEdit.ActionPosition.TrailingPosition
        )
        action.setToolTip("Choose a file")
        action.triggered.connect(browse_file)
        return field


def _create_combo_box(empty_label: str, options: tuple[str, ...], selected: str) -> QComboBox:
    combo_box = QComboBox()
    for option in ("", *options):
        combo_box.addItem(option or empty_label, option)
    combo_box.setCurrentIndex(combo_box.findData(selected))
    return combo_box
