"""Shows the start page, or the workspace once pairs are open. A theme change rebuilds both."""

import gc
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QStackedWidget, QWidget
from shiboken6 import delete

from kernelpair.gui.models.session import Session
from kernelpair.gui.panels.start import StartPage
from kernelpair.gui.preferences import Preferences
from kernelpair.gui.step_runner import StepRunner

if TYPE_CHECKING:
    from kernelpair.gui.workspace import Workspace


class PageStack(QStackedWidget):
    """Builds the workspace incrementally behind the start page, so that startup does not wait for it."""

    start_page_created = Signal(object)
    workspace_created = Signal(object)

    def __init__(self, session: Session, overview_action: QAction, preferences: Preferences) -> None:
        super().__init__()
        self._session, self._overview_action, self._preferences = session, overview_action, preferences
        self.ready_workspace: Workspace | None = None
        self._steps = StepRunner(self)
        self.addWidget(QWidget())  # A placeholder, shown while pairs are open and the workspace is not ready.

    @property
    def workspace(self) -> "Workspace":
        self._steps.run_remaining_steps()
        assert self.ready_workspace is not None
        return self.ready_workspace

    def create_pages(self) -> None:
        self._create_start_page()
        self._steps.set_steps(self._build_workspace())

    def start_workspace_build(self) -> None:
        self._session.run_in_background(_load_libraries, lambda _: self._steps.run_next_step())

    def rebuild_pages(self, restyle: Callable[[], None]) -> None:
        """Recreate both pages. `restyle` is called in between, while there are few widgets to restyle."""
        self.stop_and_save_layout()
        self._steps.set_steps(self._rebuild_incrementally(restyle))
        self._steps.run_next_step()

    def stop_and_save_layout(self) -> None:
        self._steps.set_steps(None)
        if self.ready_workspace:
            self.ready_workspace.save_layout(self._preferences)

    def update_current_page(self) -> None:
        workspace_page = self.ready_workspace or self.widget(0)
        self.setCurrentWidget(
            workspace_page if workspace_page and self._session.pairs.items else self.start_page
        )

    def _create_start_page(self) -> None:
        self.start_page = StartPage()
        self.addWidget(self.start_page)
        self.start_page_created.emit(self.start_page)
        self.update_current_page()

    def _rebuild_incrementally(self, restyle: Callable[[], None]) -> Iterator[None]:
        self.ready_workspace = None
        self.update_current_page()
        if workspace := self.widget(2):
            delete(workspace)
        yield
        delete(self.start_page)
        restyle()
        self._create_start_page()
        yield
        yield from self._build_workspace()

    def _build_workspace(self) -> Iterator[None]:
        from kernelpair.gui.workspace import Workspace

        workspace = Workspace(self, self._session, self._overview_action)
        self.addWidget(workspace)
        yield from workspace.build(self._session.pairs)
        workspace.restore_layout(self._preferences)
        yield
        gc.freeze()  # A full collection would traverse all Qt and pyqtgraph objects and block the UI.
        self.ready_workspace = workspace
        self.workspace_created.emit(workspace)
        self.update_current_page()


def _load_libraries() -> None:
    """Import modules and load lexers that would otherwise block the GUI thread on first use."""
    # The `edit_loop` module imports every panel.
    for name in ("kernelpair.gui.controllers.edit_loop", "numpy.ma"):
        import_module(name)
    from kernelpair.gui.widgets.highlighter import load_lexers

    load_lexers()
