"""Drives the real main window with real Qt events, for tests and benchmarks."""

import time

from PySide6.QtCore import QEventLoop, QMimeData, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QLineEdit


class WindowDriver:
    def __init__(self, window):
        self.window = window
        self.session = window.session

    @property
    def items(self):
        return self.session.pairs.items

    def wait_until(self, condition, timeout_s=120):
        deadline = time.monotonic() + timeout_s
        while not condition():
            assert time.monotonic() < deadline, f"condition was not met within {timeout_s} s"
            QApplication.processEvents()
            time.sleep(0.005)  # Unlike QTest.qWait, this lets the engine thread run.

    def run_event_loop(self, duration_s):
        loop = QEventLoop()
        QTimer.singleShot(round(1000 * duration_s), loop.quit)
        loop.exec()

    def wait_for_dialog(self):
        self.wait_until(QApplication.activeModalWidget)
        return QApplication.activeModalWidget()

    def drop_files(self, *paths):
        data, opened = QMimeData(), []
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        self.session.opened.connect(lambda *_: opened.append(True), Qt.ConnectionType.SingleShotConnection)
        event_arguments = (
            Qt.DropAction.CopyAction,
            data,
            Qt.MouseButton.LeftButton,
            Qt.KeyboardModifier.NoModifier,
        )
        for event_type in (QDragEnterEvent, QDropEvent):
            event = event_type(QPointF(700, 400), *event_arguments)
            QApplication.sendEvent(self.window.windowHandle(), event)
            assert event.isAccepted()
        self.wait_until(lambda: opened)
        self.wait_until_drawn()

    def choose_device(self, device):
        picker = self.window.picker
        self.wait_until(lambda: picker.findText("Looking", Qt.MatchFlag.MatchStartsWith) < 0)
        text = "(sm_90)" if device == "cpu" else f"({device})"
        picker.setCurrentIndex(picker.findText(text, Qt.MatchFlag.MatchEndsWith))

    def run_all_pairs(self, device="cpu"):
        self.choose_device(device)
        self.window.commands.run.trigger()
        self.wait_until(lambda: not self.session.running_items)
        self.wait_until_drawn()

    def wait_until_drawn(self):
        """Wait for the panels, which are drawn a few event-loop iterations after the headline."""
        QApplication.processEvents()
        self.wait_until(lambda: not self.window.pages.ready_workspace or self.window.workspace.is_drawn)

    def select_pair(self, name):
        workspace = self.window.workspace
        workspace.pairs.select(next(item for item in self.items if item.entry.name == name))
        workspace.refresh()
        workspace.drawing.run_remaining_steps()
        return workspace

    def handle_modal_dialog(self, trigger, handle_dialog):
        """Call `trigger`, which opens a modal dialog, and pass that dialog to `handle_dialog`."""
        QTimer.singleShot(0, lambda: handle_dialog(QApplication.activeModalWidget()))
        trigger()

    def save_as(self, trigger, path):
        def enter_file_name(dialog):
            dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
            dialog.accept()

        self.handle_modal_dialog(trigger, enter_file_name)
        self.wait_until(lambda: not self.window.files.pending_write_count)
