"""Code view for one implementation's source file and the files that the pair imports."""

import re
from pathlib import PurePath

from PySide6.QtWidgets import QComboBox

from kernelpair.gui.widgets.code_view import CodeView
from kernelpair.model.pair import Pair, ProgramKind, Side

_PLACEHOLDERS = {
    ProgramKind.COMPILED: "Run the pair to see the kernel that torch.compile generates for the reference.",
    ProgramKind.ABSENT: "This kernel has no reference. Drop its PyTorch module here to check it.",
}


class SideView(CodeView):
    def __init__(self, side: Side) -> None:
        super().__init__(f"{side.label} source")
        self.path, self._side, self._entry = "", side, ""
        self.texts: dict[str, str] = {}
        """The text of each available file by path, starting with the implementation's own file."""

    def show_pair(self, pair: Pair) -> None:
        program = pair.get_program(self._side)
        self.texts = {source.path: source.text for source in (program.source, *pair.helpers.values())}
        self._entry = program.entry
        self.setPlaceholderText(_PLACEHOLDERS.get(program.kind, ""))
        self.show_file(program.source.path)
        self.mark(())

    def show_file(self, path: str) -> None:
        """Show the file at `path`, scrolled to this implementation, since one file may contain both."""
        self.path, text = path, self.texts[path]
        self.show_text(text)
        decorator = r"@triton\.|" if self._side is Side.KERNEL else ""
        pattern = decorator + rf" *(class|def) {re.escape(self._entry)}\b"
        match = re.search(rf"^({pattern})", text, re.MULTILINE)
        self.scroll_to(text.count("\n", 0, match.start()) + 1 if match else 1)


class FilePicker(QComboBox):
    def __init__(self) -> None:
        super().__init__()
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(10)
        self.setAccessibleName("File")
        self.setToolTip("This implementation's file, and your files that the pair imported")

    def show_files(self, view: SideView | None) -> None:
        """List the files of `view`, and hide the picker unless there are at least two."""
        paths = list(view.texts) if view else []
        self.clear()
        for path in paths:
            full_path, directory = PurePath(path), PurePath(paths[0]).parent
            self.addItem(
                str(full_path.relative_to(directory))
                if full_path.is_relative_to(directory)
                else full_path.name,
                path,
            )
        self.setCurrentIndex(self.findData(view.path) if view else -1)
        self.setVisible(len(paths) > 1)
