"""Creates the QApplication and the main window, and runs the event loop."""

import signal
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from kernelpair.gui.main_window import MainWindow
from kernelpair.gui.preferences import Preferences
from kernelpair.gui.theme import apply_theme
from kernelpair.icons import LOGO
from kernelpair.model.errors import format_error
from kernelpair.model.execution_host import ExecutionHost


def launch_window(paths: Sequence[Path], host: ExecutionHost) -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Otherwise Qt's event loop would ignore Ctrl-C.
    application = QApplication(sys.argv[:1])
    application.setApplicationName("kernelpair")
    application.setDesktopFileName("kernelpair")
    application.setWindowIcon(QIcon(str(LOGO)))
    apply_theme(application, Preferences().get_text("theme"))
    window = MainWindow()

    def report_exception(
        error_type: type[BaseException], error: BaseException, traceback: TracebackType | None
    ) -> None:
        """Also show `error` in the window, since a desktop launcher provides no terminal."""
        sys.__excepthook__(error_type, error, traceback)
        if isinstance(error, Exception) and threading.current_thread() is threading.main_thread():
            window.show_error(format_error(error))

    sys.excepthook = report_exception
    window.show()
    if host:
        window.picker.select_host(host)
    if paths:
        window.pages.workspace_created.connect(
            lambda _: window.session.open(paths), Qt.ConnectionType.SingleShotConnection
        )
    return application.exec()
