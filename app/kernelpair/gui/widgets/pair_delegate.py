"""Item delegate that paints one row of the pair list."""

from functools import lru_cache

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QSize, Qt
from PySide6.QtGui import QColor, QFont, QIcon, QPainter, QPixmap
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem

from kernelpair.analysis.formatting import format_ratio
from kernelpair.gui.models.pair_item import PairItem
from kernelpair.gui.models.pair_list import ITEM_ROLE
from kernelpair.gui.theme import get_colors, get_icon, get_verdict_icon

_ALIGN_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_ALIGN_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


def get_status_icon(item: PairItem) -> QIcon:
    colors = get_colors()
    if item.live_result:
        return get_icon("progress-clock", colors.kernel)
    if item.is_queued:
        return get_icon("clock-outline", colors.muted)
    if summary := item.summary:
        return get_verdict_icon(summary.verdict)
    return (
        get_icon("form-textbox", colors.warning)
        if item.entry.question
        else get_icon("circle-outline", colors.muted)
    )


@lru_cache(maxsize=32)
def _render_icon(glyph_icon: QIcon, pixel_ratio: float) -> QPixmap:
    """Return a cached pixmap of `glyph_icon`, which Python would otherwise render for every row."""
    return glyph_icon.pixmap(QSize(20, 20), pixel_ratio)


class PairDelegate(QStyledItemDelegate):
    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        item: PairItem = index.data(ITEM_ROLE)
        colors, rect = get_colors(), option.rect.adjusted(2, 1, -2, -1)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if option.state & QStyle.StateFlag.State_Selected:
            has_focus = option.state & QStyle.StateFlag.State_HasFocus
            painter.setPen(QColor(colors.kernel if has_focus else colors.selection))
            painter.setBrush(QColor(colors.selection))
            painter.drawRoundedRect(rect, 6, 6)
        pixmap = _render_icon(get_status_icon(item), painter.device().devicePixelRatioF())
        painter.drawPixmap(rect.left() + 8, rect.center().y() - 9, pixmap)
        text_rect = rect.adjusted(36, 7, -8, -7)
        upper, lower = (
            text_rect.adjusted(0, 0, 0, -text_rect.height() // 2),
            text_rect.adjusted(0, text_rect.height() // 2 + 1, 0, 0),
        )

        def draw_text(
            area: QRect, text: str, color: str, align: Qt.AlignmentFlag, *, bold: bool = False
        ) -> int:
            font = QFont(option.font)
            font.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
            painter.setFont(font)
            painter.setPen(QColor(color))
            elided = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, area.width())
            painter.drawText(area, align, elided)
            return painter.fontMetrics().horizontalAdvance(elided)

        summary = None if item.is_queued else item.summary
        if summary and summary.gpu_speedup:
            color = colors.success if summary.is_faster else colors.muted
            used_pixels = draw_text(
                upper, f"{format_ratio(summary.gpu_speedup)} GPU", color, _ALIGN_RIGHT, bold=True
            )
        else:
            used_pixels = draw_text(
                upper, "" if item.status == "not run" else item.status, colors.muted, _ALIGN_RIGHT
            )
        draw_text(
            upper.adjusted(0, 0, -used_pixels - 8, 0), item.entry.name, colors.text, _ALIGN_LEFT, bold=True
        )
        ratio = summary.call_speedup if summary else None
        used_pixels = (
            draw_text(lower, f"{format_ratio(ratio)} call", colors.muted, _ALIGN_RIGHT) + 8 if ratio else 0
        )
        draw_text(lower.adjusted(0, 0, -used_pixels, 0), item.origin, colors.muted, _ALIGN_LEFT)
        painter.restore()
