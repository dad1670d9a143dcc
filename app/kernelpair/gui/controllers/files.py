"""Shows the open and save dialogs, and writes exports on a background thread."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QFileDialog, QWidget

from kernelpair.analysis.formatting import format_count
from kernelpair.gui.models.pair_item import PairItem
from kernelpair.gui.models.session import Session, iter_results
from kernelpair.gui.preferences import Preferences
from kernelpair.gui.theme import get_colors
from kernelpair.gui.widgets.banner import Banner
from kernelpair.model.errors import InputError, format_error
from kernelpair.model.result import Result
from kernelpair.store.atomic import check_not_an_input
from kernelpair.store.exports import Export


class FileController(QObject):
    """Readers and writers are imported when first used, so that they do not delay the window."""

    _write_finished = Signal(object, str)

    def __init__(self, window: QWidget, session: Session, banner: Banner, preferences: Preferences) -> None:
        super().__init__(window)
        self._window, self._session, self._banner = window, session, banner
        self._preferences = preferences
        self.writer = ThreadPoolExecutor(1)
        """Writes run in the background, since a dataset's results take minutes to read and write."""
        self.pending_write_count = 0
        self._write_finished.connect(self._on_write_finished, Qt.ConnectionType.QueuedConnection)

    @property
    def _last_directory(self) -> str:
        return next((str(paths[0].parent) for paths in self._preferences.recent_paths), "")

    def browse_files(self) -> None:
        from kernelpair.formats.discover import SUFFIXES

        patterns = " ".join(f"*{suffix}" for suffix in SUFFIXES)
        names, _ = QFileDialog.getOpenFileNames(
            self._window, "Open", self._last_directory, f"Pairs and reports ({patterns});;All files (*)"
        )
        if names:
            self._session.open([Path(name) for name in names])

    def browse_directory(self) -> None:
        if name := QFileDialog.getExistingDirectory(self._window, "Open Directory", self._last_directory):
            self._session.open([Path(name)])

    def export(self, export: Export, *_: object, items: Sequence[PairItem] | None = None) -> None:
        items = [item for item in (self._session.pairs.items if items is None else items) if item.summary]
        if not items:
            self._banner.show_message(
                "Nothing to export: none of the pairs has a result yet.", "alert", get_colors().warning
            )
            return
        description = f"the {export.title.lower()} of {format_count(len(items), 'result')}"
        self.prompt_and_save(
            f"Export {export.title}",
            Path(export.file_name),
            description,
            partial(export.write, iter_results(items)),
        )

    def save_image(self, widget: QWidget) -> None:
        from kernelpair.gui.widgets.images import create_image_writer

        if path := self._prompt_for_path("Save Image", Path("chart.png"), "svg"):
            try:
                write = create_image_writer(widget, path)
            except InputError as error:
                self._banner.show_message(str(error), "alert-circle", get_colors().error)
            else:
                self._submit_write(path, "the image", lambda _: write())

    def save_pair(self, result: Result) -> None:
        from kernelpair.store.pair_file import save_pair

        default_path = Path(result.pair.file).with_name(result.pair.kernel.source.path)
        self.prompt_and_save("Save Generated Pair", default_path, "the pair", partial(save_pair, result))

    def save_reproducer(self, result: Result) -> None:
        from kernelpair.store.reproduction import save_reproduction

        name = Path(f"reproduce_{result.pair.label}.py")
        self.prompt_and_save("Save Reproducer", name, "the reproducer", partial(save_reproduction, result))

    def save_repaired_source(self, result: Result) -> None:
        from kernelpair.store.pair_file import save_mended

        name = Path(f"{result.pair.label}_mended.py")
        self.prompt_and_save(
            "Save Repaired Source", name, "the repaired source", partial(save_mended, result)
        )

    def export_verified(self) -> None:
        from kernelpair.store.verified_rows import write_verified

        write = partial(write_verified, iter_results(self._session.pairs.items))
        self.prompt_and_save(
            "Export Verified Rows", Path("verified.parquet"), "the verified and repaired rows", write
        )

    def prompt_and_save(
        self, title: str, default_path: Path, description: str, write: Callable[[Path], object]
    ) -> None:
        if path := self._prompt_for_path(title, default_path):
            self._submit_write(path, description, write)

    def _prompt_for_path(self, title: str, default_path: Path, *other_suffixes: str) -> Path | None:
        suffix = default_path.suffix[1:]
        filters = {
            f"{extension.upper()} (*.{extension})": extension for extension in (suffix, *other_suffixes)
        }
        dialog = QFileDialog(self._window, title, str(default_path), ";;".join(filters))
        dialog.filterSelected.connect(lambda name_filter: dialog.setDefaultSuffix(filters[name_filter]))
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(suffix)
        path = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
        dialog.deleteLater()
        return path

    def _submit_write(self, path: Path, description: str, write: Callable[[Path], object]) -> None:
        entries = [item.entry for item in self._session.pairs.items]

        def write_and_notify() -> None:
            try:
                check_not_an_input(path, (file for entry in entries for file in entry.files))
                write(path)
            except Exception as error:  # Every failure must be shown in the window.
                self._write_finished.emit(False, format_error(error))
            else:
                self._write_finished.emit(True, f"Wrote {description} to {path}.")

        self.pending_write_count += 1
        self._banner.show_message(f"Writing {description} to {path}…", "progress-clock")
        self.writer.submit(write_and_notify)

    def _on_write_finished(self, is_written: bool, text: str) -> None:
        self.pending_write_count -= 1
        self._banner.show_message(
            text, *(("check", get_colors().success) if is_written else ("alert-circle", get_colors().error))
        )
