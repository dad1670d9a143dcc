"""Handles the edit loop's actions: watch mode, the baseline, sweeps, tuning and the external editor."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QApplication, QFileDialog, QWidget

from kernelpair.gui.commands import Commands
from kernelpair.gui.controllers.files import FileController
from kernelpair.gui.controllers.run_settings import RunSettings
from kernelpair.gui.dialogs.sweep import SweepDialog
from kernelpair.gui.dialogs.tune import TuneDialog
from kernelpair.gui.editor import open_in_editor
from kernelpair.gui.models.pair_item import PairItem
from kernelpair.gui.models.session import Session
from kernelpair.gui.page_stack import PageStack
from kernelpair.gui.status_bar import StatusBar
from kernelpair.gui.theme import get_colors
from kernelpair.gui.widgets.banner import Banner
from kernelpair.gui.workspace import Workspace
from kernelpair.model.errors import InputError, KernelpairError
from kernelpair.model.result import Result
from kernelpair.reporting.markdown import format_markdown
from kernelpair.store import patches, revisions
from kernelpair.store.csv_files import write_comparison, write_revisions
from kernelpair.store.exports import CONFIGS, POINTS
from kernelpair.store.pair_file import save_files
from kernelpair.store.revisions import Revision
from kernelpair.workflows.sweep import SweepOptions, check_sweepable, sweep_pair
from kernelpair.workflows.tune import tune_pair
from kernelpair.workflows.watch import Watch


class EditLoopController(QObject):
    def __init__(
        self,
        parent: QWidget,
        session: Session,
        commands: Commands,
        settings: RunSettings,
        pages: PageStack,
        files: FileController,
        banner: Banner,
        status_bar: StatusBar,
    ) -> None:
        super().__init__(parent)
        self._dialog_parent, self._session, self._commands, self._settings = (
            parent,
            session,
            commands,
            settings,
        )
        self._pages, self._files, self._banner, self._status_bar = pages, files, banner, status_bar
        session.engine.run_started.connect(self._hide_stale_message)
        self._session.state_changed.connect(self.refresh)
        commands.watch.toggled.connect(self._set_watch_enabled)
        for action, handler in (
            (commands.sweep, self._prompt_for_sweep),
            (commands.tune, self._prompt_for_tuning),
            (commands.pin, self._pin_shown_revision),
            (commands.edit, self._open_editor),
            (commands.save_files, self._save_files),
            (commands.export_revisions, self._export_revisions),
            (commands.export_comparison, self._export_comparison),
            (commands.copy_comparison, self._copy_comparison),
        ):
            action.triggered.connect(partial(self._call_with_current_item, handler))

    def connect_workspace(self, workspace: Workspace) -> None:
        commands, revisions_panel, sweep, tune = (
            self._commands,
            workspace.revisions,
            workspace.sweep,
            workspace.tune,
        )
        workspace.refreshed.connect(self.refresh)
        revisions_panel.export_menu.addActions(
            (commands.export_revisions, commands.export_comparison, commands.copy_comparison)
        )
        workspace.source.edit_button.setDefaultAction(commands.edit)
        sweep.action_button.clicked.connect(commands.sweep.trigger)
        tune.action_button.clicked.connect(commands.tune.trigger)
        sweep.point_requested.connect(self._open_sweep_point)
        revisions_panel.pin_requested.connect(
            lambda revision: self._call_with_current_item(partial(self._pin_revision, revision))
        )
        revisions_panel.view_requested.connect(
            lambda revision: self._call_with_current_item(partial(self._show_revision, revision))
        )
        for button, handler in (
            (sweep.export_button, self._export_sweep),
            (tune.export_button, lambda item: self._files.export(CONFIGS, items=[item])),
            (tune.patch_button, self._save_patch),
            (tune.apply_button, self._apply_patch),
        ):
            button.clicked.connect(partial(self._call_with_current_item, handler))

    def refresh(self) -> None:
        commands, item = self._commands, self._session.watched_item
        if item and item not in self._session.pairs.items:
            commands.watch.setChecked(False)
            commands.watch.setEnabled(bool(self._session.pairs.items))
        if (workspace := self._pages.ready_workspace) is None:
            return
        item = workspace.pairs.current
        for button in (workspace.sweep.action_button, workspace.tune.action_button):
            button.setEnabled(commands.sweep.isEnabled())
        commands.export_revisions.setEnabled(bool(item and workspace.pair_history.revisions))
        for action in (commands.export_comparison, commands.copy_comparison):
            action.setEnabled(bool(item and workspace.comparison))

    @property
    def _workspace(self) -> Workspace:
        return self._pages.workspace

    def _call_with_current_item(self, handler: Callable[[PairItem], object], *_: object) -> None:
        """Call `handler` with the selected pair, and show any `KernelpairError` in the banner."""
        try:
            if item := self._workspace.pairs.current:
                handler(item)
        except KernelpairError as error:
            self._banner.show_error(str(error))

    def _set_watch_enabled(self, is_enabled: bool) -> None:
        item = self._workspace.pairs.current if is_enabled else None
        if item and (item.entry.origin is None or item.entry.read().cell):
            self._banner.show_error(
                "Cannot watch a pair that has no source file of its own. Use File > Save as Files first."
            )
            self._commands.watch.setChecked(False)
            return
        watch = Watch(lambda: [item.entry], lambda: self._settings.current) if item else None
        self._session.set_watch(watch, item)
        self._status_bar.show_watched_file(Path(item.entry.file).name if item else "")
        if item:
            self._workspace.show_page(self._workspace.revisions)

    def _hide_stale_message(self) -> None:
        if self._session.watched_item:
            self._banner.hide()

    def _pin_shown_revision(self, item: PairItem) -> None:
        if not (
            matches := [
                revision
                for revision in self._workspace.pair_history.revisions
                if revision.stored == item.stored
            ]
        ):
            raise InputError("The baseline must be a run that is listed under Revisions.")
        self._pin_revision(matches[0], item)

    def _pin_revision(self, revision: Revision | None, item: PairItem) -> None:
        revisions.pin_revision(item.entry.file, item.entry.row, revision.run if revision else None)
        self._workspace.reload_pair_history()

    def _show_revision(self, revision: Revision, item: PairItem) -> None:
        self._session.show_stored_result(
            item, revision.stored, is_old=revision != self._workspace.pair_history.revisions[-1]
        )

    def _open_editor(self, _: PairItem) -> None:
        if location := self._workspace.source.location:
            open_in_editor(location)

    def _save_files(self, item: PairItem) -> None:
        if directory := QFileDialog.getExistingDirectory(
            self._dialog_parent, "Choose a Directory for the Pair's Files"
        ):
            paths = save_files(
                item.finished_result.pair if item.finished_result else item.entry.read(), directory
            )
            self._session.open(paths, item.entry.setup)

    def _prompt_for_sweep(self, item: PairItem) -> None:
        check_sweepable(item.entry.read())
        dialog = SweepDialog(self._dialog_parent, item)
        dialog.accepted.connect(lambda: self._start_sweep(item, dialog.options))
        dialog.open()

    def _start_sweep(self, item: PairItem, options: SweepOptions) -> None:
        self._banner.hide()
        self._workspace.show_page(self._workspace.sweep)
        workflow = partial(sweep_pair, entry=item.entry, settings=self._settings.current, options=options)
        self._session.start_workflow([item], workflow)

    def _open_sweep_point(self, result: Result) -> None:
        self._session.open_results([result])

    def _prompt_for_tuning(self, item: PairItem) -> None:
        def start_tuning() -> None:
            self._banner.hide()
            self._workspace.show_page(self._workspace.tune)
            workflow = partial(
                tune_pair, entry=item.entry, settings=self._settings.current, options=dialog.options
            )
            self._session.start_workflow([item], workflow)

        dialog = TuneDialog(self._dialog_parent, item, self._workspace.tune.kernel)
        dialog.accepted.connect(start_tuning)
        dialog.open()

    def _apply_patch(self, item: PairItem) -> None:
        if item.finished_result:
            names = " and ".join(path.name for path in patches.apply_patch(item.finished_result))
            self._banner.show_message(f"Wrote the best config to {names}.", "check", get_colors().success)

    def _save_patch(self, item: PairItem) -> None:
        if result := item.finished_result:
            name = Path(f"{result.pair.label}.patch")
            self._files.prompt_and_save("Save Patch", name, "the patch", partial(patches.save_patch, result))

    def _export_sweep(self, _: PairItem) -> None:
        results = [point.result for curve in self._workspace.sweep.curves for point in curve.points]
        self._files.prompt_and_save(
            "Export Sweep", Path(POINTS.file_name), "the sweep", partial(POINTS.write, results)
        )

    def _export_revisions(self, item: PairItem) -> None:
        def write(path: Path) -> None:
            write_revisions(revisions.list_revisions(item.entry.file, item.entry.row), path)

        self._files.prompt_and_save("Export Revisions", Path("revisions.csv"), "the revisions", write)

    def _export_comparison(self, _: PairItem) -> None:
        if comparison := self._workspace.comparison:
            write = partial(write_comparison, [comparison])
            self._files.prompt_and_save("Export Comparison", Path("comparison.csv"), "the comparison", write)

    def _copy_comparison(self, _: PairItem) -> None:
        if comparison := self._workspace.comparison:
            QApplication.clipboard().setText(format_markdown([comparison]))
            self._banner.show_message("Copied the comparison as Markdown.", "check", get_colors().success)
