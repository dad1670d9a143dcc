"""The dialog that configures an execution host: another Python, an ssh host or a Ray cluster."""

from PySide6.QtWidgets import QLineEdit, QWidget

from kernelpair.gui.dialogs.form_dialog import FormDialog
from kernelpair.model.errors import InputError
from kernelpair.model.execution_host import ExecutionHost, resolve_host

_TEXTS_BY_HOST_KIND = {
    "python": (
        "Another Python",
        "Pairs run with that environment's torch and Triton. It does not need kernelpair installed.",
        "",
        "",
    ),
    "host": (
        "SSH host",
        "Connects with your ssh client, config and keys. The host needs Python 3.11, torch and Triton. "
        "Each pair is uploaded, with the files that its code refers to.",
        "&Host",
        "gpu-box, or me@gpu.example.com",
    ),
    "ray": (
        "Ray cluster",
        "One engine runs per GPU. The nodes need torch and Triton.",
        "&Address",
        "auto, HOST:PORT or ray://HOST:PORT",
    ),
}


class HostDialog(FormDialog):
    def __init__(self, parent: QWidget, kind: str) -> None:
        title, explanation, address_label, example = _TEXTS_BY_HOST_KIND[kind]
        super().__init__(parent, title, explanation)
        self.host, self._kind = ExecutionHost(), kind
        self.address = QLineEdit(placeholderText=example)
        self.python = QLineEdit(
            placeholderText="Optional, such as ~/venv/bin/python" if address_label else "~/venv/bin/python"
        )
        if address_label:
            self.form.addRow(address_label, self.address)
        self.form.addRow("&Python", self.python)

    def apply_input(self) -> None:
        host_options = {self._kind: self.address.text().strip(), "python": self.python.text().strip()}
        if not host_options[self._kind]:
            raise InputError(f"The {self._kind} option must not be empty.")
        self.host = resolve_host(**host_options)
