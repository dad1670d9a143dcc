"""Creates the workspace's panels and arranges them in splitters and tab widgets."""

from collections.abc import Generator, Iterator
from itertools import chain
from typing import TypeVar, cast

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLayout, QSplitter, QStackedWidget, QTabWidget, QWidget

from kernelpair.gui.models.pair_list import PairList
from kernelpair.gui.panels.check import CheckPanel
from kernelpair.gui.panels.findings import FindingsPanel
from kernelpair.gui.panels.gpu import GpuPanel
from kernelpair.gui.panels.headline import Headline
from kernelpair.gui.panels.kernels import KernelsPanel
from kernelpair.gui.panels.latency import LatencyPanel
from kernelpair.gui.panels.log import LogPanel
from kernelpair.gui.panels.memory import MemoryPanel
from kernelpair.gui.panels.occupancy import OccupancyPanel
from kernelpair.gui.panels.overview import OverviewPanel
from kernelpair.gui.panels.pairs import PairsPanel
from kernelpair.gui.panels.panel import Page, Panel
from kernelpair.gui.panels.ranking import RankingPanel
from kernelpair.gui.panels.revisions import RevisionsPanel
from kernelpair.gui.panels.roofline import RooflinePanel
from kernelpair.gui.panels.source import SourcePanel
from kernelpair.gui.panels.sweep import SweepPanel
from kernelpair.gui.panels.timeline import TimelinePanel
from kernelpair.gui.panels.tune import TunePanel
from kernelpair.gui.preferences import Preferences
from kernelpair.gui.widgets.banner import Banner
from kernelpair.gui.widgets.labels import create_card, create_column, create_frame

_Page = TypeVar("_Page", bound=Page)


class PanelLayout(QWidget):
    """The workspace's widgets. The attributes exist only after `build` has been exhausted."""

    def build(self, pairs: PairList) -> Iterator[None]:
        """Create the widgets, yielding between steps so that the event loop stays responsive."""
        self.selected_tab_indices: dict[QTabWidget, int] = {}
        """The index of the tab that the user last selected in each tab widget."""
        self.details, self.activity = self.tabs = (
            self._create_tab_widget("Details"),
            self._create_tab_widget("Activity"),
        )
        self.pairs, self.headline, self.banner = PairsPanel(pairs), Headline(), Banner()
        # Parents are created before children, since Qt restyles a widget whenever it gets a new ancestor.
        self.right_stack = QStackedWidget()
        outer = _create_splitter(Qt.Orientation.Horizontal, self.pairs, self.right_stack)
        self.setLayout(create_column(outer))
        yield
        details, source = create_card(self.details), create_frame(create_column(margin=3), "card")
        upper = _create_splitter(Qt.Orientation.Horizontal, details, source)
        panels = _create_splitter(Qt.Orientation.Vertical, upper, create_card(self.activity))
        self.right_stack.addWidget(create_frame(create_column(self.headline, self.banner, (panels, 1))))
        yield
        self.source = SourcePanel()
        cast(QLayout, source.layout()).addWidget(self.source)
        self.source.side_by_side_button.toggled.connect(details.setHidden)
        yield
        self.overview = OverviewPanel()
        yield
        self.right_stack.addWidget(self.overview)
        outer.setStretchFactor(0, 0)
        for splitter, sizes in ((outer, [280, 1140]), (upper, [620, 520]), (panels, [480, 195])):
            splitter.setSizes(sizes)
        self._splitters = {"upper": upper, "panels": panels, "whole": outer}
        self._default_states = {name: splitter.saveState() for name, splitter in self._splitters.items()}
        yield
        upper_tabs, lower_tabs = self.tabs
        self.latency = yield from _add_page(upper_tabs, LatencyPanel())
        self.findings = yield from _add_page(upper_tabs, FindingsPanel())
        self.occupancy = yield from _add_page(upper_tabs, OccupancyPanel())
        self.memory = yield from _add_page(upper_tabs, MemoryPanel())
        self.roofline = yield from _add_page(upper_tabs, RooflinePanel())
        self.check = yield from _add_page(upper_tabs, CheckPanel())
        self.sweep = yield from _add_page(upper_tabs, SweepPanel())
        self.tune = yield from _add_page(upper_tabs, TunePanel())
        self.kernels = yield from _add_page(lower_tabs, KernelsPanel())
        self.timeline = yield from _add_page(lower_tabs, TimelinePanel())
        self.gpu = yield from _add_page(lower_tabs, GpuPanel())
        self.log = yield from _add_page(lower_tabs, LogPanel())
        self.revisions = yield from _add_page(lower_tabs, RevisionsPanel())
        self.ranking = yield from _add_page(lower_tabs, RankingPanel())
        self.pages_by_tab_widget = {
            tabs: tuple(cast(Page, tabs.widget(index)) for index in range(tabs.count())) for tabs in self.tabs
        }
        self.pages = tuple(chain(*self.pages_by_tab_widget.values()))
        self.panels = tuple(page for page in self.pages if isinstance(page, Panel))

    @property
    def visible_panel(self) -> QWidget:
        """The overview if it is shown, else the lower panel if it has focus, else the upper panel."""
        if self.right_stack.currentWidget() is self.overview:
            return self.overview
        tabs = self.activity if self.activity.isAncestorOf(self.focusWidget()) else self.details
        return cast(Page, tabs.currentWidget()).content

    def save_layout(self, preferences: Preferences) -> None:
        if not self.source.side_by_side_button.isChecked():  # Side-by-side mode temporarily hides a panel.
            for name, splitter in self._splitters.items():
                preferences.save_state(name, splitter.saveState())

    def restore_layout(self, preferences: Preferences) -> None:
        self.source.side_by_side_button.setChecked(False)
        for name, splitter in self._splitters.items():
            if not splitter.restoreState(preferences.get_state(name)):
                splitter.restoreState(self._default_states[name])

    def _create_tab_widget(self, name: str) -> QTabWidget:
        def record_selection(index: int) -> None:
            self.selected_tab_indices[tabs] = index

        tabs = QTabWidget()
        tabs.tabBar().setAccessibleName(name)
        tabs.tabBarClicked.connect(record_selection)
        tabs.currentChanged.connect(
            lambda index: record_selection(index) if tabs.tabBar().hasFocus() else None
        )
        return tabs


def _add_page(tabs: QTabWidget, page: _Page) -> Generator[None, None, _Page]:
    yield
    tabs.addTab(page, page.title)
    page.ensurePolished()
    yield
    return page


def _create_splitter(orientation: Qt.Orientation, *widgets: QWidget) -> QSplitter:
    splitter = QSplitter(orientation, handleWidth=8, childrenCollapsible=False)
    for index, widget in enumerate(widgets):
        splitter.addWidget(widget)
        splitter.setStretchFactor(index, 1)
    return splitter
