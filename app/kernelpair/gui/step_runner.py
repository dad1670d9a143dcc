"""Runs long work on the GUI thread in steps, returning to the event loop between them."""

from collections.abc import Iterator

from PySide6.QtCore import QObject, QTimer

STEP_INTERVAL_MS = 3


class StepRunner(QObject):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._steps: Iterator[object] | None = None
        self._timer = QTimer(self, singleShot=True, interval=STEP_INTERVAL_MS)
        self._timer.timeout.connect(self.run_next_step)

    @property
    def is_idle(self) -> bool:
        return self._steps is None

    def set_steps(self, steps: Iterator[object] | None) -> None:
        """Discard any remaining steps and set `steps`, which do not start until `run_next_step`."""
        self._steps = steps
        self._timer.stop()

    def run_next_step(self) -> None:
        """Run one step and schedule the next on a timer."""
        steps, self._steps = self._steps, None  # The step may call `set_steps`.
        for _ in steps or ():
            self._steps = self._steps or steps
            self._timer.start()
            return

    def run_remaining_steps(self) -> None:
        while self._steps:
            self.run_next_step()
