"""The list model of the open pairs, with its own filtering and sorting.

Qt's proxy model would call back into Python for each comparison, which takes seconds for a dataset.
"""

import math
from collections.abc import Callable, Collection, Sequence
from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, QObject, QPersistentModelIndex, Qt

from kernelpair.gui.models.pair_item import PairItem
from kernelpair.gui.widgets.labels import format_tooltip
from kernelpair.model.outcome import Verdict

ITEM_ROLE = Qt.ItemDataRole.UserRole
_ROOT_INDEX = QModelIndex()
_VERDICT_SORT_RANKS = {verdict: -rank for rank, verdict in enumerate(Verdict)}


def _create_speedup_key(attribute: str, sign: int) -> Callable[[PairItem], float]:
    return lambda item: sign * speedup if (speedup := getattr(item.summary, attribute, None)) else math.inf


SORT_KEYS: dict[str, Callable[[PairItem], Any] | None] = {
    "As Opened": None,
    "Name": lambda item: item.entry.name.casefold(),
    "Failures First": lambda item: (
        (_VERDICT_SORT_RANKS[summary.verdict], summary.cause) if (summary := item.summary) else (1, "")
    ),
    "Best GPU Speedup": _create_speedup_key("gpu_speedup", -1),
    "Worst GPU Speedup": _create_speedup_key("gpu_speedup", 1),
    "Best Wall-Time Speedup": _create_speedup_key("call_speedup", -1),
    "Worst Wall-Time Speedup": _create_speedup_key("call_speedup", 1),
}


class _SearchTextCache(dict[PairItem, str]):
    """Caches each item's search text, since a running dataset is filtered twice a second."""

    def __missing__(self, item: PairItem) -> str:
        return self.setdefault(item, _format_item(item).casefold())


class PairList(QAbstractListModel):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.items: list[PairItem] = []
        self.visible_items: list[PairItem] = []
        self.filter_text, self.sort_order = "", next(iter(SORT_KEYS))
        """Changes to these take effect at the next `apply_filter_and_sort`."""
        self._search_texts = _SearchTextCache()

    def rowCount(self, parent: QModelIndex | QPersistentModelIndex = _ROOT_INDEX) -> int:
        return 0 if parent.isValid() else len(self.visible_items)

    def data(
        self, index: QModelIndex | QPersistentModelIndex, role: int = Qt.ItemDataRole.DisplayRole
    ) -> Any:
        if not index.isValid():
            return None
        item = self.visible_items[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            return _format_item(item)
        if role == Qt.ItemDataRole.ToolTipRole:
            return format_tooltip(item.entry.file)
        return item if role == ITEM_ROLE else None

    def find_index(self, item: PairItem | None) -> QModelIndex:
        try:
            return self.index(self.visible_items.index(item)) if item else _ROOT_INDEX
        except ValueError:
            return _ROOT_INDEX

    def update_items(self, added: Sequence[PairItem], removed: Collection[PairItem] = ()) -> None:
        removed_items = set(removed)
        self.invalidate_search_text(None)
        self.items = [*(item for item in self.items if item not in removed_items), *added]
        self.apply_filter_and_sort()

    def invalidate_search_text(self, item: PairItem | None) -> None:
        """Drop the cached search text of `item`, or of all items if it is None."""
        if item:
            self._search_texts.pop(item, None)
        else:
            self._search_texts.clear()

    def apply_filter_and_sort(self) -> None:
        visible_items, text = list(self.items), self.filter_text.strip().casefold()
        if text in _VERDICT_SORT_RANKS:  # As a substring, "correct" would also match "incorrect".
            visible_items = [item for item in visible_items if item.status == text]
        elif text:
            visible_items = [item for item in visible_items if text in self._search_texts[item]]
        if key := SORT_KEYS[self.sort_order]:
            visible_items.sort(key=key)
        if visible_items != self.visible_items:
            self.beginResetModel()
            self.visible_items = visible_items
            self.endResetModel()


def _format_item(item: PairItem) -> str:
    """Return the text that the filter searches and screen readers announce."""
    cause = summary.cause if (summary := item.summary) else ""
    return f"{item.entry.name}, {item.origin}, {item.status}{cause and ': '}{cause}"
