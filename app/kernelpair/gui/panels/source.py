"""Panel that shows both sources and the selected kernel's compiler output, linked by line."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QSplitter, QTabBar, QToolButton

from kernelpair.analysis import instruction_stats
from kernelpair.gui.panels.panel import NOT_INSPECTED_HINT
from kernelpair.gui.theme import get_colors, get_icon
from kernelpair.gui.widgets.code_view import CodeView
from kernelpair.gui.widgets.labels import create_clipped_label, create_column, create_frame, create_row
from kernelpair.gui.widgets.search_box import SearchBox
from kernelpair.gui.widgets.side_view import FilePicker, SideView
from kernelpair.model.measurements import Kernel, Listing
from kernelpair.model.pair import Location, Pair, Side

# The label of each compiler stage, and the closest Pygments lexer.
_STAGES = {
    "ttir": ("TTIR", "llvm"),
    "ttgir": ("TTGIR", "llvm"),
    "llir": ("LLVM", "llvm"),
    "ptx": ("PTX", "ptx"),
    "sass": ("SASS", "c"),
}
REPAIRED, DIFF, PATCH = "repaired", "diff", "patch"
_EXTRA_TABS = {REPAIRED: ("Repaired", "python"), DIFF: ("Diff", "diff"), PATCH: ("Patch", "diff")}
"""The label and lexer of each optional tab that shows a text derived from the result."""
_TABS = (*Side, *_EXTRA_TABS, *_STAGES)
_MIN_SPLIT_CHARACTERS = 110


class SourcePanel(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.sides = {side: SideView(side) for side in Side}
        self.extra_views = {tab: CodeView(name) for tab, (name, _) in _EXTRA_TABS.items()}
        for tab in (DIFF, PATCH):  # wrapping keeps a change at the end of a long line visible
            self.extra_views[tab].setLineWrapMode(CodeView.LineWrapMode.WidgetWidth)
        self.listing = CodeView("Compiler output")
        self.tabs = QTabBar(drawBase=False, expanding=False)
        self.tabs.setAccessibleName("Source")
        for name in (*(side.label for side in Side), *(name for name, _ in (_EXTRA_TABS | _STAGES).values())):
            self.tabs.addTab(name)
        self.side_by_side_button, self.edit_button = QToolButton(), QToolButton()
        self.side_by_side_button.setCheckable(True)
        self.side_by_side_button.setIcon(get_icon("view-split-vertical"))
        self.side_by_side_button.setAccessibleName("Side by side")
        self.side_by_side_button.setToolTip("Side by side, across the whole window (Ctrl+B)")
        self.search = SearchBox(lambda: [view for view in self._views if view.isVisible()])
        self.search.setFixedWidth(150)
        self.files = FilePicker()
        self._legend = create_clipped_label("muted")
        self._views = (*self.sides.values(), *self.extra_views.values(), self.listing)
        self._splitter = QSplitter(childrenCollapsible=False, handleWidth=1)
        self._splitter.setProperty("role", "lined")
        for view in self._views:
            self._splitter.addWidget(view)
        header, footer = (
            create_row((self.tabs, 1), self.side_by_side_button, spacing=0),
            create_row(self.files, (self._legend, 1), self.edit_button, self.search),
        )
        header.setContentsMargins(6, 0, 4, 0)
        footer.setContentsMargins(10, 4, 4, 2)
        self.setLayout(create_column(create_frame(header, "header"), (self._splitter, 1), footer, spacing=0))
        self._pair: Pair | None = None
        self._kernel: Kernel | None = None
        self._is_kernel_shown = False
        self._source_line = 0
        """The line of the kernel's Python source whose instructions are marked in the listing."""
        self._selected_location: Location | None = None
        self.show_extra_texts({})
        self.show_kernel(None)
        self.select_tab(Side.KERNEL)
        self.tabs.currentChanged.connect(self._on_tab_changed)
        self.files.activated.connect(lambda: self._show_file(self._current_side, self.files.currentData()))
        self.side_by_side_button.toggled.connect(self._update_layout)
        self.listing.line_selected.connect(self._on_listing_line_selected)
        for side, view in self.sides.items():
            view.line_selected.connect(partial(self._on_source_line_selected, side))

    @property
    def tab(self) -> str:
        return _TABS[self.tabs.currentIndex()]

    def select_tab(self, tab: str) -> None:
        self.tabs.setCurrentIndex(_TABS.index(tab))

    def show_pair(self, pair: Pair) -> None:
        if pair == self._pair:
            return
        self._pair, self._selected_location, self._is_kernel_shown = pair, None, False
        for view in self.sides.values():
            view.show_pair(pair)

    @property
    def location(self) -> Location | None:
        """The line that was last marked or clicked, or else the first visible source line."""
        if self._pair is None:
            return None
        view = self.sides[
            self._current_side
            if self._pair.get_program(self._current_side).source.text
            else self._current_side.other
        ]
        if self._selected_location and (
            self._selected_location.path == view.path or self._selected_location.path not in self._pair.texts
        ):
            return self._selected_location
        return Location(view.path, view.firstVisibleBlock().blockNumber() + 1)

    def show_extra_texts(self, texts: Mapping[str, str]) -> None:
        for tab, view in self.extra_views.items():
            text = texts.get(tab, "")
            if not text and self.tab == tab:
                self.select_tab(Side.KERNEL)
            self.tabs.setTabVisible(_TABS.index(tab), bool(text))
            if view.show_text(text, _EXTRA_TABS[tab][1]) and tab == REPAIRED:
                view.scroll_to(text.count("\n", 0, text.rfind("def forward")) + 1)

    def show_kernel(self, kernel: Kernel | None, *, reveal: bool = False) -> None:
        """Show the source and listings of `kernel`.

        A library kernel has no source, so `reveal` shows the code that calls it.
        """
        if (
            kernel is self._kernel and self._is_kernel_shown and not reveal
        ):  # preserves the marked failure line
            return
        self._is_kernel_shown = True
        self._kernel, stages = kernel, kernel.listings if kernel else {}
        if self.tab in _STAGES and self.tab not in stages:
            self.select_tab(Side.KERNEL)
        for stage in _STAGES:
            self.tabs.setTabEnabled(_TABS.index(stage), stage in stages)
            self.tabs.setTabToolTip(
                _TABS.index(stage), NOT_INSPECTED_HINT if stages and stage not in stages else ""
            )
        self._update_annotations()
        if kernel and kernel.location:
            self.mark(kernel.location, get_colors().kernel, reveal=reveal, prefer=kernel.side.side)
        else:
            self.mark(None, "", reveal=False)
            if kernel and reveal:
                self.select_tab(kernel.side.side)
        self._update_layout()

    def mark(
        self, location: Location | None, color: str, *, reveal: bool, prefer: Side = Side.KERNEL
    ) -> None:
        side, self._selected_location = self._find_side(location, prefer), location
        if side and location:
            self._show_file(side, location.path)
        for view_side, view in self.sides.items():
            view.mark([location.line] if location and view_side is side else (), color)
        self._source_line = location.line if location and side is self._kernel_side else 0
        self._mark_listing(scroll=True)
        if side and reveal and not self.sides[side].isVisible():
            self.select_tab(side)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._update_layout()

    @property
    def _current_side(self) -> Side:
        return Side.REFERENCE if self.tab == Side.REFERENCE else Side.KERNEL

    def _find_side(self, location: Location | None, prefer: Side) -> Side | None:
        """Return the side whose view can show `location`.

        An imported file belongs to both sides, so `prefer` is tried first.
        """
        sides = (prefer, prefer.other)
        return next((side for side in sides if location and location.path in self.sides[side].texts), None)

    @property
    def _kernel_side(self) -> Side | None:
        """The side whose view shows the selected kernel's source file."""
        if not (self._kernel and (location := self._kernel.location)):
            return None
        side = self._find_side(location, self._kernel.side.side)
        return side if side and self.sides[side].path == location.path else None

    @property
    def _listing(self) -> Listing | None:
        return self._kernel.listings.get(self.tab) if self._kernel else None

    def _show_file(self, side: Side, path: str) -> None:
        if path != self.sides[side].path:
            self.sides[side].show_file(path)
            self._update_annotations()
            self._update_layout()

    def _update_annotations(self) -> None:
        for side, view in self.sides.items():
            view.set_annotations(
                _format_annotations(self._kernel) if self._kernel and side is self._kernel_side else {}
            )

    def _update_layout(self) -> None:
        """Update which views are visible, and the splitter's orientation.

        A listing is always shown next to its Python source. Both sources are shown if the panel is wide.
        """
        is_wide = self.width() >= self.listing.fontMetrics().horizontalAdvance("9" * _MIN_SPLIT_CHARACTERS)
        is_side_by_side = is_wide or self.side_by_side_button.isChecked()
        if listing := self._listing:  # loads only the visible listing, which can be thousands of lines
            visible_views = [self.listing, *([self.sides[self._kernel_side]] if self._kernel_side else [])]
            if self.listing.show_text(listing.text, _STAGES[self.tab][1]):
                self.listing.set_annotations(
                    {
                        line_number: f"py:{line}"
                        for line_number, line in enumerate(listing.source_lines, 1)
                        if line
                    }
                )
                self._mark_listing(scroll=True)
        elif self.tab in _EXTRA_TABS:
            visible_views = [
                self.extra_views[self.tab],
                *([self.sides[Side.KERNEL]] if is_side_by_side else []),
            ]
        else:
            visible_views = [view for side, view in self.sides.items() if is_side_by_side or side == self.tab]
        self._splitter.setOrientation(
            Qt.Orientation.Horizontal if is_side_by_side else Qt.Orientation.Vertical
        )
        if any(view.isHidden() == (view in visible_views) for view in self._views):
            for view in self._views:
                view.setVisible(view in visible_views)
            self._splitter.setSizes([10_000 if view in visible_views else 0 for view in self._views])
            for view in visible_views:
                if view.marked_lines:  # deferred until the view has its new height
                    QTimer.singleShot(0, view, partial(view.scroll_to, min(view.marked_lines)))
        has_annotations = (
            self._kernel and self._kernel_side and self.sides[self._kernel_side] in visible_views
        )
        stage = (
            instruction_stats.select_counted_stage(self._kernel) if self._kernel and has_annotations else None
        )
        self._legend.setText(f"Gutter: load bits, {stage.upper()} count" if stage else "")
        self.files.show_files(self.sides[self._current_side] if self.tab in self.sides else None)

    def _mark_listing(self, *, scroll: bool) -> None:
        source_lines = self._listing.source_lines if self._listing and self._source_line else ()
        lines = [line_number for line_number, line in enumerate(source_lines, 1) if line == self._source_line]
        self.listing.mark(lines, get_colors().kernel, scroll=scroll)

    def _on_tab_changed(self) -> None:
        if self._kernel and self._listing and not self._kernel_side:
            self.mark(self._kernel.location, get_colors().kernel, reveal=False, prefer=self._kernel.side.side)
        self._update_layout()

    def _on_source_line_selected(self, side: Side, line: int) -> None:
        self._selected_location = Location(self.sides[side].path, line)
        if side is self._kernel_side and self._listing:
            self._source_line = line
            self.sides[side].mark([line], get_colors().kernel, scroll=False)
            self._mark_listing(scroll=True)

    def _on_listing_line_selected(self, line_number: int) -> None:
        if self._listing and self._kernel_side:
            self._source_line = self._listing.source_lines[line_number - 1]
            if self._kernel and self._kernel.location and self._source_line:
                self._selected_location = Location(self._kernel.location.path, self._source_line)
            self.sides[self._kernel_side].mark(
                [self._source_line] if self._source_line else [], get_colors().kernel
            )
            self._mark_listing(scroll=False)


def _format_annotations(kernel: Kernel) -> dict[int, str]:
    counts, loads = instruction_stats.count_instructions(kernel), instruction_stats.find_load_widths(kernel)
    digit_count = len(str(max(counts.values(), default=0)))
    widths = {line: f"{'–'.join(map(str, sorted({min(bits), max(bits)})))}b " for line, bits in loads.items()}
    return {line: f"{widths.get(line, '')}{count:{digit_count}}" for line, count in counts.items()}
