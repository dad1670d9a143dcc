"""Prompts for options that the opened files do not determine, and applies them to the session."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QWidget

from kernelpair.formats.entries import SkippedFile
from kernelpair.gui.models.pair_item import PairItem
from kernelpair.gui.models.session import Session


def prompt_for_setup(
    window: QWidget, session: Session, item: PairItem, on_accepted: Callable[[], None] | None = None
) -> None:
    from kernelpair.gui.dialogs.setup import SetupDialog, index_sources

    def show_dialog(_: object) -> None:
        dialog = SetupDialog(window, item.entry)
        dialog.accepted.connect(lambda: session.set_entry(item, dialog.entry))
        if on_accepted:
            dialog.accepted.connect(on_accepted)
        dialog.open()

    # A long file takes a second to parse, so it is parsed and cached in the background first.
    session.run_in_background(
        lambda: [outline.definitions for outline in index_sources(item.entry.read()).values()], show_dialog
    )


def prompt_for_columns(window: QWidget, session: Session, dataset: SkippedFile) -> None:
    from kernelpair.gui.dialogs.columns import ColumnsDialog

    dialog = ColumnsDialog(window, dataset)
    dialog.accepted.connect(lambda: session.open([Path(dataset.path)]))
    dialog.open()
