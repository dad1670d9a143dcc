"""The dialog that opens, resumes or deletes past runs, and shows their disk usage."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QDialog, QMessageBox, QPushButton, QWidget

from kernelpair.analysis.formatting import format_bytes, format_count
from kernelpair.gui.column_definitions import get_column_definitions
from kernelpair.gui.theme import get_colors
from kernelpair.gui.widgets.banner import Banner
from kernelpair.gui.widgets.labels import create_card, create_column, create_label, create_row
from kernelpair.gui.widgets.table import Table
from kernelpair.store import history
from kernelpair.store.history import RunInfo

MAX_RUN_COUNT = 300


class HistoryDialog(QDialog):
    run_selected = Signal(int, bool)
    """Emitted with the run's ID and whether to resume it."""
    _runs_loaded = Signal(object)

    def __init__(self, parent: QWidget, executor: ThreadPoolExecutor) -> None:
        super().__init__(parent)
        self.setWindowTitle("History")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(820, 480)
        self._executor = executor
        self._runs: list[RunInfo] = []
        columns = get_column_definitions(
            ("Run", "Started", "Title", "Device", "Pairs"),
            {"Pairs": "The number of pairs that have a result."},
        )
        self.table = Table("Runs", columns, stretch=2, numeric=[0, 4])
        self.table.setSelectionMode(Table.SelectionMode.ExtendedSelection)
        self.banner, self.size_label = Banner(), create_label("Reading…", "muted")
        self.clear_caches, self.delete = QPushButton("Clear Caches"), QPushButton("Delete…")
        self.resume, self.open_run = QPushButton("Resume"), QPushButton("Open", default=True)
        self.open_run.setProperty("role", "primary")
        buttons = create_row(
            self.size_label, self.clear_caches, None, self.delete, self.resume, self.open_run
        )
        self.setLayout(create_column(self.banner, create_card(self.table), buttons, spacing=10, margin=14))
        self.table.itemSelectionChanged.connect(self._update_buttons)
        self.table.itemDoubleClicked.connect(lambda: self._select_run(resume=False))
        self.open_run.clicked.connect(lambda: self._select_run(resume=False))
        self.resume.clicked.connect(lambda: self._select_run(resume=True))
        self.delete.clicked.connect(self._delete_selected_runs)
        self.clear_caches.clicked.connect(lambda: self._apply_and_reload(history.clear_caches))
        self._runs_loaded.connect(self._show_runs, Qt.ConnectionType.QueuedConnection)
        self._apply_and_reload(lambda: None)

    @property
    def _selected_runs(self) -> list[RunInfo]:
        return [self._runs[index.row()] for index in self.table.selectionModel().selectedRows()]

    def _apply_and_reload(self, change: Callable[[], None]) -> None:
        """Call `change` and then reload the runs, both on the background thread."""

        def apply_and_read() -> tuple[list[RunInfo], str]:
            change()
            sizes = (
                f"History {format_bytes(history.get_history_bytes())}  ·  Caches "
                f"{format_bytes(history.get_cache_bytes())}"
            )
            return history.runs(MAX_RUN_COUNT), sizes

        def emit_result(future: Future[tuple[list[RunInfo], str]]) -> None:
            with suppress(RuntimeError):  # The dialog has been closed.
                self._runs_loaded.emit(future)

        self._update_buttons()
        self._executor.submit(apply_and_read).add_done_callback(emit_result)

    def _show_runs(self, future: Future[tuple[list[RunInfo], str]]) -> None:
        error = future.exception()
        self.banner.show_message(str(error or ""), "alert-circle", get_colors().error)
        if error is None:
            self.table.clear()
            self._runs, sizes = future.result()
            self.size_label.setText(sizes)
            for run in self._runs:
                self.table.add_row(
                    (str(run.id), run.started_at_text, run.title, run.settings.device, run.progress)
                )
            for table_row in self.table.get_rows()[:1]:
                self.table.setCurrentItem(table_row)

    def _update_buttons(self) -> None:
        selected = self._selected_runs
        self.delete.setEnabled(bool(selected))
        self.open_run.setEnabled(len(selected) == 1)
        self.resume.setEnabled(len(selected) == 1 and selected[0].done < selected[0].total)

    def _select_run(self, *, resume: bool) -> None:
        self.run_selected.emit(self._selected_runs[0].id, resume)
        self.accept()

    def _delete_selected_runs(self) -> None:
        runs = self._selected_runs
        results = format_count(sum(run.done for run in runs), "result")
        question = f"Delete {format_count(len(runs), 'run')}, with {results}? This cannot be undone."
        if QMessageBox.question(self, "Delete", question) == QMessageBox.StandardButton.Yes:
            self._apply_and_reload(partial(history.delete_runs, [run.id for run in runs]))
