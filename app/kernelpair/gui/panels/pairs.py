"""Panel that lists the open pairs, with filter and sort controls."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QAction, QActionGroup
from PySide6.QtWidgets import QFrame, QHeaderView, QLineEdit, QMenu, QTableView, QToolButton

from kernelpair.gui.models.pair_item import PairItem
from kernelpair.gui.models.pair_list import ITEM_ROLE, SORT_KEYS, PairList
from kernelpair.gui.theme import get_colors, get_icon
from kernelpair.gui.widgets.labels import create_clipped_label, create_column, create_row
from kernelpair.gui.widgets.pair_delegate import PairDelegate


class PairsPanel(QFrame):
    current_changed = Signal()
    activated = Signal()

    def __init__(self, pairs: PairList) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self.setMinimumWidth(230)  # fits a name and its speedup
        self._pairs = pairs
        self.current: PairItem | None = None
        """The current pair, which remains current while the filter hides it."""
        self.filter = QLineEdit(placeholderText="Filter by name, verdict or cause", clearButtonEnabled=True)
        self.filter.setAccessibleName("Filter pairs")
        self.filter.setAcceptDrops(False)
        self.filter.addAction(
            get_icon("magnify", get_colors().muted), QLineEdit.ActionPosition.LeadingPosition
        )
        self.filter.textChanged.connect(self._apply_filter_and_order)
        self.filter.returnPressed.connect(lambda: self.move_selection(0))
        self.orders = QActionGroup(self)
        for name in SORT_KEYS:
            self.orders.addAction(QAction(name, self, checkable=True, checked=name == pairs.sort_order))
        self.orders.triggered.connect(self._apply_filter_and_order)
        self.overview_button, sort_button, menu = QToolButton(), QToolButton(), QMenu(self)
        self.overview_button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        menu.addActions(self.orders.actions())
        sort_button.setMenu(menu)
        sort_button.setIcon(get_icon("sort"))
        sort_button.setToolTip("Sort")
        sort_button.setAccessibleName("Sort")
        sort_button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self._count_label = create_clipped_label("muted")
        self._count_label.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)

        # QListView would recompute the layout of every row whenever the order changes.
        self.view = view = QTableView(showGrid=False)
        view.setTabKeyNavigation(False)
        view.setAccessibleName("Pairs")
        view.setModel(pairs)
        view.setItemDelegate(PairDelegate(view))
        view.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        view.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        view.verticalHeader().setDefaultSectionSize(2 * self.fontMetrics().height() + 18)
        for header in (view.horizontalHeader(), view.verticalHeader()):
            header.hide()
        view.selectionModel().currentChanged.connect(self._on_current_changed)
        view.clicked.connect(self.activated)
        pairs.modelAboutToBeReset.connect(self._save_view_state)
        pairs.modelReset.connect(self._restore_view_state)
        self._scroll_position = 0
        self._restore_view_state()
        heading = create_row(self.overview_button, (self._count_label, 1), sort_button, spacing=4)
        self.setLayout(create_column(heading, self.filter, view, spacing=6, margin=7))

    @property
    def selected(self) -> list[PairItem]:
        selection = self.view.selectionModel().selection()
        spans = sorted((span.top(), span.bottom()) for span in map(selection.at, range(selection.count())))
        return list(
            dict.fromkeys(
                item for first, last in spans for item in self._pairs.visible_items[first : last + 1]
            )
        )

    def select(self, item: PairItem) -> None:
        if not self._pairs.find_index(item).isValid():
            self.filter.clear()
        self.view.setCurrentIndex(self._pairs.find_index(item))
        self.view.setFocus()
        self.activated.emit()

    def move_selection(self, row_offset: int) -> None:
        if visible_items := self._pairs.visible_items:
            self.select(
                visible_items[
                    min(max(0, self.view.currentIndex().row() + row_offset), len(visible_items) - 1)
                ]
            )

    def remove_selected(self, remove: Callable[[Sequence[PairItem]], None]) -> None:
        """Pass the selected pairs to `remove`, then select the adjacent row."""
        row_index = max(0, self.view.currentIndex().row())
        remove(self.selected)
        if self.current is None and (remaining := self._pairs.visible_items or self._pairs.items):
            self.select(remaining[min(row_index, len(remaining) - 1)])

    def refresh(self) -> None:
        """Update the list. Rows are not reordered while several are selected."""
        if len(self.selected) <= 1:
            self._pairs.apply_filter_and_sort()
        self._show_count()
        self.view.viewport().update()

    def _apply_filter_and_order(self) -> None:
        self._pairs.filter_text, self._pairs.sort_order = (
            self.filter.text(),
            self.orders.checkedAction().text(),
        )
        self._pairs.apply_filter_and_sort()
        self.view.scrollToTop()

    def _on_current_changed(self) -> None:
        if (item := self.view.currentIndex().data(ITEM_ROLE)) and item is not self.current:
            self.current = item
            self.current_changed.emit()
            self.activated.emit()

    def _save_view_state(self) -> None:
        self._scroll_position = self.view.verticalScrollBar().value()

    def _restore_view_state(self) -> None:
        if self.current not in self._pairs.items:
            self.current = None
        with QSignalBlocker(self.view.selectionModel()):
            self.view.setCurrentIndex(self._pairs.find_index(self.current))
        self.view.verticalScrollBar().setValue(self._scroll_position)
        self._show_count()

    def _show_count(self) -> None:
        visible_count, total_count = len(self._pairs.visible_items), len(self._pairs.items)
        self._count_label.setText(
            (f"{visible_count:,} of {total_count:,}" if visible_count else "No match")
            if visible_count < total_count
            else ""
        )
