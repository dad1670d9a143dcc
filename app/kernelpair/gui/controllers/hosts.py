"""Connects the engine thread to the host selected in the device picker, and shows the connection state."""

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from kernelpair.gui.models.session import Session
from kernelpair.gui.widgets.device_picker import DevicePicker
from kernelpair.model.device import Environment
from kernelpair.model.execution_host import ExecutionHost


class HostController(QObject):
    failed = Signal(str)

    def __init__(self, window: QWidget, picker: DevicePicker, session: Session) -> None:
        super().__init__(window)
        self._window, self._picker, self._engine = window, picker, session.engine
        self._session = session
        self._connected_hosts: set[ExecutionHost] = set()
        picker.host_requested.connect(self._prompt_for_host)
        picker.host_selected.connect(self._connect_to_host)
        self._engine.recent_host_found.connect(lambda host: picker.show_host(host, ""))
        self._engine.connected.connect(self._on_connected)
        self._engine.connection_failed.connect(self._on_connection_failed)

    def _prompt_for_host(self, kind: str) -> None:
        from kernelpair.gui.dialogs.host import HostDialog

        dialog = HostDialog(self._window, kind)
        dialog.accepted.connect(lambda: self._picker.select_host(dialog.host))
        dialog.open()

    def _connect_to_host(self, host: ExecutionHost) -> None:
        if host not in self._connected_hosts:
            self._picker.show_host(host, "connecting…" if host else "Looking for GPUs…")
        if host and ExecutionHost() not in self._connected_hosts:
            self._picker.show_host(ExecutionHost(), "This machine")
        self._engine.host = host
        if not self._session.running_items:
            self._engine.restart_idle_work(retries_host=True)

    def _on_connected(self, environment: Environment, host: ExecutionHost) -> None:
        self._connected_hosts.add(host)
        self._picker.show_host(host, environment)

    def _on_connection_failed(self, host: ExecutionHost, reason: str) -> None:
        self._connected_hosts.discard(host)
        self._picker.show_host(host, "not connected" if host else "Nothing can run here")
        if host:
            self.failed.emit(reason)
