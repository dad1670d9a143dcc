"""Read-only table with column tooltips and numeric sorting."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from kernelpair.gui.widgets.labels import format_tooltip

Cell = str | tuple[str, float]
"""A cell's text, or a tuple of its text and numeric sort key."""
_MIN_STRETCH_PIXELS = 140
_ALIGN_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_SORT_KEY_ROLE = Qt.ItemDataRole.UserRole


class _Row(QTreeWidgetItem):
    def __lt__(self, other: QTreeWidgetItem) -> bool:
        index = self.treeWidget().sortColumn()
        keys = [(row.data(index, _SORT_KEY_ROLE) or 0, row.text(index).casefold()) for row in (self, other)]
        return keys[0] < keys[1]


class Table(QTreeWidget):
    def __init__(
        self,
        name: str,
        columns: Mapping[str, str],
        *,
        stretch: int,
        numeric: Sequence[int],
        sortable: bool = False,
    ) -> None:
        """Create the table. `columns` maps each heading to its tooltip."""
        super().__init__()
        self._numeric_columns, self._stretch_column = numeric, stretch
        self._content_height = 0
        self.setAccessibleName(name)
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setIconSize(QSize(12, 12))
        self.setHeaderLabels(list(columns))
        self._align_numeric_cells(self.headerItem())
        for index, definition in enumerate(columns.values()):
            self.headerItem().setToolTip(index, definition and format_tooltip(definition))
        header = self.header()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(stretch, QHeaderView.ResizeMode.Fixed)
        header.sectionResized.connect(self._resize_stretch_column, Qt.ConnectionType.QueuedConnection)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)  # insertion order by default
        self.setSortingEnabled(sortable)

    def add_row(self, cells: Sequence[Cell]) -> QTreeWidgetItem:
        texts = [cell if isinstance(cell, str) else cell[0] for cell in cells]
        item = _Row(texts)
        for index, cell in enumerate(cells):
            if not isinstance(cell, str):
                item.setData(index, _SORT_KEY_ROLE, float(cell[1]))
        self._align_numeric_cells(item)
        item.setToolTip(
            self._stretch_column, format_tooltip(texts[self._stretch_column])
        )  # only this column is elided
        self.addTopLevelItem(item)
        return item

    def get_rows(self) -> list[QTreeWidgetItem]:
        return list(filter(None, map(self.topLevelItem, range(self.topLevelItemCount()))))

    @contextmanager
    def rebuild_rows(self) -> Iterator[None]:
        """Clear the table and suspend sorting, so that the added rows are sorted once on exit."""
        self.setSortingEnabled(False)
        self.clear()
        yield
        self.setSortingEnabled(True)

    def fit_rows(self) -> None:
        """Size the table to its rows, for use in a scroll area. Hide it if it has no rows."""
        row_count = self.topLevelItemCount()
        self.setVisible(row_count > 0)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._content_height = (
            self.header().sizeHint().height() + row_count * max(0, self.sizeHintForRow(0)) + 4
        )
        self._resize_stretch_column()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._resize_stretch_column()

    def _resize_stretch_column(self) -> None:
        """Give the remaining width to the stretch column.

        Qt's Stretch mode would let the other columns shrink it to zero.
        """
        header, stretch = self.header(), self._stretch_column
        remaining_pixels = self.viewport().width() - header.length() + header.sectionSize(stretch)
        min_pixels = (
            0
            if remaining_pixels >= _MIN_STRETCH_PIXELS
            else min(_MIN_STRETCH_PIXELS, self.sizeHintForColumn(stretch))
        )
        header.resizeSection(stretch, max(remaining_pixels, min_pixels))
        if self._content_height:
            scroll_bar_height = (
                self.horizontalScrollBar().sizeHint().height() if min_pixels > remaining_pixels else 0
            )
            self.setFixedHeight(self._content_height + scroll_bar_height)

    def _align_numeric_cells(self, item: QTreeWidgetItem) -> None:
        for index in self._numeric_columns:
            item.setTextAlignment(index, _ALIGN_RIGHT)
