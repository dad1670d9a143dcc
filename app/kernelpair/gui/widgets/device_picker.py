"""Combo box that selects a local or remote GPU, or the interpreter and a compile target."""

from collections.abc import Iterator

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox

from kernelpair.gui.theme import get_icon
from kernelpair.gui.widgets.labels import format_tooltip
from kernelpair.model.device import TARGETS, Environment
from kernelpair.model.execution_host import ExecutionHost
from kernelpair.model.settings import Settings

_ADD_HOST_LABELS = {"python": "Another Python…", "host": "An SSH Host…", "ray": "A Ray Cluster…"}
_HOST_ICONS = {"python": "language-python", "host": "server-network", "ray": "lan"}
_LOCAL_HOST = ExecutionHost()


class DevicePicker(QComboBox):
    host_requested = Signal(str)
    """Emitted with the kind of host to add, as a field name of `ExecutionHost`."""
    host_selected = Signal(object)
    settings_changed = Signal()

    def __init__(self) -> None:
        super().__init__(minimumContentsLength=30, maxVisibleItems=30)
        self.setAccessibleName("Device")
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumHeight(28)
        self._environments: dict[ExecutionHost, Environment | str] = {_LOCAL_HOST: "Looking for GPUs…"}
        """The environment of each host, or a status text if the environment is unknown."""
        self._choices: list[Settings | str | None] = []
        self.settings = Settings()
        self.currentIndexChanged.connect(self._on_index_changed)
        self.activated.connect(self._on_activated)
        self._populate_choices()

    def show_host(self, host: ExecutionHost, environment: Environment | str) -> None:
        if self._environments.get(host) != environment:
            self._environments[host] = environment
            self._populate_choices()

    def select_host(self, host: ExecutionHost) -> None:
        self.settings = Settings(execution_host=host)
        self._environments.setdefault(host, "")
        self._populate_choices()
        self.host_selected.emit(host)

    def apply_theme(self) -> None:
        self._populate_choices()

    def _on_index_changed(self, index: int) -> None:
        if isinstance(choice := self._choices[index], Settings):
            self.settings = choice
            self.settings_changed.emit()
            self.setToolTip(format_tooltip(f"Host that runs the pairs: {choice.execution_host}"))

    def _on_activated(self, index: int) -> None:
        if isinstance(choice := self._choices[index], str):
            self.setCurrentIndex(self._choices.index(self.settings))
            self.host_requested.emit(choice)
        else:
            self.host_selected.emit(self.settings.execution_host)

    def _populate_choices(self) -> None:
        self.blockSignals(True)
        self.clear()
        self._choices = []
        for host, environment in self._environments.items():
            kind = next((name for name in reversed(_HOST_ICONS) if getattr(host, name)), "")
            for text, settings in _iter_choices(host, environment):
                self.addItem(get_icon(_HOST_ICONS.get(kind, "monitor")), text)
                self._choices.append(settings)
            self.insertSeparator(self.count())
            self._choices.append(None)
        for kind, text in _ADD_HOST_LABELS.items():
            self.addItem(get_icon("plus"), text)
            self._choices.append(kind)
        host_choices = [
            choice
            for choice in self._choices
            if isinstance(choice, Settings) and choice.execution_host == self.settings.execution_host
        ]
        default = next(choice for choice in host_choices if choice.target == Settings.target)
        self.setCurrentIndex(self._choices.index(self.settings if self.settings in host_choices else default))
        self.blockSignals(False)
        self._on_index_changed(self.currentIndex())
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 24)


def _iter_choices(host: ExecutionHost, environment: Environment | str) -> Iterator[tuple[str, Settings]]:
    name = (f"Ray {host.ray}" if host.ray else host.host) or host.python
    prefix = f"{name}: " if host else ""
    if isinstance(environment, str):
        yield (f"{prefix}{environment}" if environment else name), Settings(execution_host=host)
    elif host.ray:
        yield f"{prefix}{'every GPU' if environment.gpus else 'no GPU'}", Settings(execution_host=host)
    else:
        yield from (
            (f"{prefix}{gpu.model.name}  ({gpu.id})", Settings(gpu.id, execution_host=host))
            for gpu in environment.gpus
        )
        if len(environment.gpus) > 1:
            yield (
                f"{prefix}All {len(environment.gpus)} GPUs  (cuda:all)",
                Settings("cuda:all", execution_host=host),
            )
        host_targets = [] if environment.gpus else [Settings.target]
        for target in host_targets if host else TARGETS:
            text = f"{prefix}No GPU: compile for {TARGETS[target].name}  ({target})"
            yield text, Settings("cpu", target, execution_host=host)
