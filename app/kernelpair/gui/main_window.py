"""The main window, which creates the session, widgets and controllers and connects their signals."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QMimeData, Qt, QTimer
from PySide6.QtGui import QAction, QCloseEvent, QDragEnterEvent, QDragLeaveEvent, QDropEvent, QKeySequence
from PySide6.QtWidgets import QApplication, QMainWindow, QMenu

from kernelpair.examples import EXAMPLES_DIRECTORY, RECORDING
from kernelpair.formats.entries import SkippedFile, describe_skipped, strip_option_hint
from kernelpair.gui.commands import Commands
from kernelpair.gui.controllers.appearance import AppearanceController
from kernelpair.gui.controllers.files import FileController
from kernelpair.gui.controllers.hosts import HostController
from kernelpair.gui.controllers.prompts import prompt_for_columns, prompt_for_setup
from kernelpair.gui.controllers.run_settings import RunSettings
from kernelpair.gui.dialogs import help
from kernelpair.gui.menus import add_menus, add_toolbar
from kernelpair.gui.models.pair_item import PairItem
from kernelpair.gui.models.pair_loader import save_pasted_text
from kernelpair.gui.models.session import Session
from kernelpair.gui.page_stack import PageStack
from kernelpair.gui.panels.start import StartPage
from kernelpair.gui.preferences import Preferences
from kernelpair.gui.recent_menu import RecentMenu
from kernelpair.gui.status_bar import StatusBar
from kernelpair.gui.theme import get_colors
from kernelpair.gui.widgets.banner import Banner
from kernelpair.gui.widgets.device_picker import DevicePicker
from kernelpair.gui.widgets.labels import create_column, create_frame
from kernelpair.model.errors import InputError
from kernelpair.model.measurements import Kernel
from kernelpair.model.result import Result
from kernelpair.model.settings import MIN_BATCH_PAIR_COUNT
from kernelpair.store.exports import REPORT, SUMMARY

if TYPE_CHECKING:
    from kernelpair.gui.controllers.edit_loop import EditLoopController
    from kernelpair.gui.workspace import Workspace
    from kernelpair.store.history import RunInfo

OVERVIEW_DELAY_MS = 20


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        self.preferences = Preferences()
        self.session = session = Session(self)
        self.picker, self.banner = DevicePicker(), Banner(closable=True)
        self.commands = Commands(self)
        self._settings = RunSettings(self, self.picker, self.commands)
        self.recent_menu, self._panel_menu = RecentMenu(self, self.preferences), QMenu("&Panel", self)
        add_menus(self, self.commands, self.recent_menu, self._panel_menu)
        add_toolbar(self, self.commands, self.picker)
        self.files = FileController(self, session, self.banner, self.preferences)
        self.pages = PageStack(session, self.commands.overview, self.preferences)
        self.setCentralWidget(create_frame(create_column(self.banner, (self.pages, 1), margin=8)))
        self.status_bar = StatusBar(session)
        self.setStatusBar(self.status_bar)
        self._appearance = AppearanceController(
            self, self.preferences, self.commands, self.pages, self.picker
        )
        self._edit_loop: EditLoopController | None = None
        self._unfinished_run: RunInfo | None = None
        self._current_item: PairItem | None = None
        """The selected pair. It is stored here because a theme change destroys the workspace."""
        self._connect_commands()
        self.recent_menu.paths_selected.connect(session.open)
        self.recent_menu.changed.connect(self._refresh_start_page)
        self.pages.start_page_created.connect(self._connect_start_page)
        self.pages.workspace_created.connect(self._connect_workspace)
        session.engine.unfinished_run_found.connect(self._set_unfinished_run)
        session.opened.connect(self._show_opened_items)
        session.opened_paths.connect(self.recent_menu.add_paths)
        session.failed.connect(self.show_error)
        session.state_changed.connect(self._refresh)
        HostController(self, self.picker, session).failed.connect(self.show_error)
        self.pages.create_pages()
        self._refresh()
        self._startup_timer = QTimer(self, singleShot=True)  # It fires once the window is shown.
        self._startup_timer.timeout.connect(session.engine.start)
        self._startup_timer.timeout.connect(self.pages.start_workspace_build)
        self._startup_timer.start()

    @property
    def workspace(self) -> "Workspace":
        return self.pages.workspace

    @property
    def start_page(self) -> StartPage:
        return self.pages.start_page

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if _get_local_paths(event.mimeData()) or "def " in event.mimeData().text():
            event.acceptProposedAction()
            self.start_page.set_drag_active(True)

    def dragLeaveEvent(self, event: QDragLeaveEvent) -> None:
        self.start_page.set_drag_active(False)

    def dropEvent(self, event: QDropEvent) -> None:
        self.start_page.set_drag_active(False)
        self._open_mime_data(event.mimeData())
        # The action must not be a move, after which the file manager would delete the originals.
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()

    def closeEvent(self, event: QCloseEvent) -> None:
        self._startup_timer.stop()
        self.commands.watch.setChecked(False)
        self.pages.stop_and_save_layout()
        self._appearance.save_geometry()
        self.hide()  # Waiting for a pending export can take a long time.
        self.session.close()
        self.files.writer.shutdown()
        super().closeEvent(event)

    def show_error(self, text: str) -> None:
        self.banner.show_error(text)

    def _connect_commands(self) -> None:
        commands, files, session = self.commands, self.files, self.session
        for action, slot in (
            (commands.open, files.browse_files),
            (commands.open_directory, files.browse_directory),
            (commands.paste, lambda: self._open_mime_data(QApplication.clipboard().mimeData())),
            (commands.history, self._show_history),
            (commands.examples, lambda: session.open([EXAMPLES_DIRECTORY])),
            (commands.recording, lambda: session.open([RECORDING])),
            (commands.export_csv, partial(files.export, SUMMARY)),
            *((action, partial(files.export, export)) for export, action in commands.exports.items()),
            (commands.export_image, lambda: files.save_image(self.workspace.visible_panel)),
            (commands.export_verified, files.export_verified),
            (commands.save_report, partial(files.export, REPORT)),
            (commands.save_pair, partial(self._call_with_current_result, files.save_pair)),
            (commands.export_selected, lambda: files.export(SUMMARY, items=self.workspace.pairs.selected)),
            (commands.save_selected, lambda: files.export(REPORT, items=self.workspace.pairs.selected)),
            (commands.close_selected, lambda: self.workspace.pairs.remove_selected(session.remove)),
            (commands.close_all, session.clear),
            (commands.quit, self.close),
            (commands.run, lambda: self._run_items(list(session.pairs.items))),
            (commands.run_selected, lambda: self._run_items(self.workspace.pairs.selected)),
            (commands.pause, session.pause),
            (commands.resume, session.resume),
            (commands.stop, session.stop),
            (commands.device, self.picker.showPopup),
            (commands.inputs, self._prompt_for_inputs),
            (commands.next_pair, lambda: self.workspace.pairs.move_selection(1)),
            (commands.previous_pair, lambda: self.workspace.pairs.move_selection(-1)),
            (
                commands.filter,
                lambda: self.workspace.pairs.filter.setFocus(Qt.FocusReason.ShortcutFocusReason),
            ),
            (commands.source, lambda: self.workspace.focus_source_widget(self.workspace.source.tabs)),
            (commands.find, lambda: self.workspace.focus_source_widget(self.workspace.source.search)),
            (commands.side_by_side, lambda: self.workspace.source.side_by_side_button.toggle()),
            (commands.verdicts, lambda: help.show_verdicts(self)),
            (commands.shortcuts, lambda: help.show_shortcuts(self)),
            (commands.about, lambda: help.show_about(self)),
        ):
            action.triggered.connect(slot)

    def _connect_start_page(self, page: StartPage) -> None:
        page.browse_requested.connect(self.files.browse_files)
        page.paths_selected.connect(self.session.open)
        page.resume.clicked.connect(self._resume_unfinished_run)
        self._refresh_start_page()

    def _connect_workspace(self, workspace: "Workspace") -> None:
        from kernelpair.gui.controllers.edit_loop import EditLoopController

        commands, files = self.commands, self.files
        workspace.pairs.view.addActions(
            (commands.run_selected, commands.export_selected, commands.save_selected, commands.close_selected)
        )
        workspace.pairs.current_changed.connect(self._refresh)
        workspace.check.reproducer_save_requested.connect(
            partial(self._call_with_current_result, files.save_reproducer)
        )
        workspace.check.repaired_source_save_requested.connect(
            partial(self._call_with_current_result, files.save_repaired_source)
        )
        workspace.occupancy.replay_requested.connect(self._replay_kernel)
        for modifier, pages in zip(("Ctrl", "Alt"), workspace.pages_by_tab_widget.values(), strict=True):
            for number, page in enumerate(pages, 1):
                page.image_requested.connect(files.save_image)
                action = QAction(page.title, workspace, shortcut=QKeySequence(f"{modifier}+{number}"))
                action.triggered.connect(lambda _=False, page=page: workspace.focus_page(page))
                self._panel_menu.addAction(action)
        self._edit_loop = self._edit_loop or EditLoopController(
            self, self.session, commands, self._settings, self.pages, files, self.banner, self.status_bar
        )
        self._edit_loop.connect_workspace(workspace)
        if self._current_item:
            shows_overview = commands.overview.isChecked()
            workspace.pairs.select(self._current_item)
            commands.overview.setChecked(shows_overview)
        self._refresh()

    def _refresh(self) -> None:
        self.pages.update_current_page()
        if workspace := self.pages.ready_workspace:
            self._current_item = workspace.pairs.current
        item = self._current_item
        self.setWindowTitle(
            f"{item.entry.name} – kernelpair".replace("[*]", "[*][*]") if item else "kernelpair"
        )
        self.picker.setEnabled(not self.session.running_items)
        self._panel_menu.setEnabled(bool(self.session.pairs.items))
        self.commands.update_enabled_actions(self.session, item)

    def _refresh_start_page(self) -> None:
        run = self._unfinished_run
        self.start_page.show_resume_button(f"{run.title} ({run.progress})" if run else "")
        self.start_page.show_recent(self.recent_menu.entries)

    def _call_with_current_result(self, callback: Callable[[Result], None], *_: object) -> None:
        if self._current_item and (result := self._current_item.result):
            callback(result)

    def _prompt_for_inputs(self) -> None:
        if self._current_item:
            prompt_for_setup(self, self.session, self._current_item)

    def _show_history(self) -> None:
        from kernelpair.gui.dialogs.history import HistoryDialog

        dialog = HistoryDialog(self, self.files.writer)
        dialog.run_selected.connect(lambda run, resume: self.session.open_run(run, resume=resume))
        dialog.finished.connect(self.session.engine.restart_idle_work)
        dialog.open()

    def _set_unfinished_run(self, run: "RunInfo | None") -> None:
        self._unfinished_run = run
        self._refresh_start_page()

    def _resume_unfinished_run(self) -> None:
        if self._unfinished_run:
            self.session.open_run(self._unfinished_run.id, resume=True)

    def _replay_kernel(self, kernel: Kernel) -> None:
        from kernelpair.analysis.kernels import shorten_kernel_name

        if (item := self.workspace.pairs.current) and item.finished_result:
            self._run_items([item], (*item.finished_result.settings.replay, shorten_kernel_name(kernel.name)))

    def _run_items(self, items: Sequence[PairItem], replay: tuple[str, ...] = ()) -> None:
        self.banner.hide()
        inspect = len(items) == 1 or self._settings.current.inspect
        self.session.run_items(items, replace(self._settings.current, inspect=inspect, replay=replay))
        # The switch is deferred, since queuing a dataset and first drawing the overview in one event-loop
        # iteration would block the UI.
        toggle_overview = partial(self.commands.overview.setChecked, len(items) >= MIN_BATCH_PAIR_COUNT)
        QTimer.singleShot(OVERVIEW_DELAY_MS, self, toggle_overview)
        if items and all(item.entry.question for item in items):
            prompt_for_setup(self, self.session, items[0], partial(self._run_items, items[:1]))

    def _show_opened_items(self, items: Sequence[PairItem], skipped: Sequence[SkippedFile]) -> None:
        empty_message = "" if items else "No pairs were found in the opened paths."
        self.banner.show_message(
            strip_option_hint(describe_skipped(skipped)) or empty_message, "alert", get_colors().warning
        )
        if items:
            self.pages.setCurrentWidget(self.workspace)
            self.workspace.pairs.select(items[0])
            self.commands.overview.setChecked(
                len(items) >= MIN_BATCH_PAIR_COUNT and any(item.summary for item in items)
            )
        if len(items) == 1 and items[0].entry.question:
            prompt_for_setup(self, self.session, items[0])
        elif not items and (datasets := [skipped_file for skipped_file in skipped if skipped_file.columns]):
            prompt_for_columns(self, self.session, datasets[0])

    def _open_mime_data(self, data: QMimeData) -> None:
        try:
            if paths := _get_local_paths(data) or (data.text().strip() and [save_pasted_text(data.text())]):
                self.session.open(paths)
        except InputError as error:
            self.show_error(str(error))


def _get_local_paths(data: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]
