"""Panel that shows each implementation's memory use and the allocations of one call."""

from itertools import accumulate
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame

from kernelpair.analysis.formatting import format_bytes, format_count
from kernelpair.gui.panels.panel import NOT_INSPECTED_HINT, Panel
from kernelpair.gui.theme import get_colors, get_variant_icon, with_alpha
from kernelpair.gui.widgets.charts import (
    Bar,
    BarChart,
    connect_mouse_handlers,
    create_alpha_legend,
    create_chart_frame,
)
from kernelpair.gui.widgets.labels import (
    create_clipped_label,
    create_column,
    create_frame,
    create_label,
    create_row,
)
from kernelpair.gui.widgets.plot import GRID_ALPHA, Plot
from kernelpair.gui.widgets.table import Table
from kernelpair.model.measurements import Allocation, MemoryUse
from kernelpair.model.pair import Side
from kernelpair.model.result import Result
from kernelpair.model.timing import Contender
from kernelpair.reporting import baseline_diff

_SIZE_COLUMNS = {
    "Implementation": "",
    "Peak": "Peak allocated memory during one call, above its initial level, from allocator statistics.",
    "Temporaries": "The part of the peak that the call frees before returning.",
    "Outputs": "The size of the tensors that a call returns.",
    "Inputs": "The size of the input tensors.",
    "Weights": "The size of the parameters and buffers.",
    "Growth": "Memory that each call leaves allocated after its outputs are released.",
}
_ALLOCATION_COLUMNS = {
    "Allocated at": "The innermost line of the pair's own code.",
    "Size": "The size requested from torch's allocator.",
    "Lifetime": "Whether the call frees it before returning.",
}
_SEGMENT_ALPHAS = {"Inputs and weights": 70, "Outputs": 150, "Temporaries": 255}
_MAX_ROWS = 12


class _AllocationHistory(QFrame):
    """Chart with one bar per allocation or free, whose height is the total allocated after that event.

    The part of the bar that the event allocated is opaque.
    """

    line_selected = Signal(object, object)

    def __init__(self, side: Side) -> None:
        super().__init__()
        self._side, self._caption = side, create_clipped_label("muted")
        self.chart = Plot(f"{side.label}, over one call")
        self.chart.bottom.setTicks([[]])
        self.chart.left.setWidth(64)
        self.chart.left.setGrid(GRID_ALPHA)
        self._allocations_by_step: dict[int, Allocation] = {}
        self.setLayout(create_column(create_chart_frame(self.chart, min_height=90), self._caption, spacing=0))
        connect_mouse_handlers(self.chart, self._get_tooltip, self._handle_click)

    def draw(self, usage: MemoryUse, max_bytes: int) -> None:
        color = get_colors().get_side_color(self._side)
        self._allocations_by_step = {allocation.allocated_at: allocation for allocation in usage.allocations}
        deltas_bytes = {step: allocation.size_bytes for step, allocation in self._allocations_by_step.items()}
        deltas_bytes |= {
            allocation.freed_at: -allocation.size_bytes
            for allocation in usage.allocations
            if allocation.freed_at is not None
        }
        steps = sorted(deltas_bytes)
        live_bytes, new_bytes = (
            np.array(list(accumulate(deltas_bytes[step] for step in steps))),
            np.array([max(0, deltas_bytes[step]) for step in steps]),
        )
        self.chart.clear()
        for base, height, alpha in (
            ((0 * live_bytes, live_bytes - new_bytes, 70), (live_bytes - new_bytes, new_bytes, 255))
            if steps
            else ()
        ):
            bars: Any = pg.BarGraphItem(
                x=steps,
                width=0.86,
                y0=base,
                height=height,
                brush=with_alpha(color, alpha),
                pen=pg.mkPen(None),
            )
            self.chart.add(bars)
        self.chart.set_range((-0.6, max(len(steps), 4) - 0.4), (0, max_bytes * 1.15))
        self.chart.left.setTicks([[(tick, format_bytes(tick)) for tick in (max_bytes // 2, max_bytes)]])
        self._caption.setIndent(64)
        self._caption.setText(format_count(len(usage.allocations), "allocation"))

    def _get_tooltip(self, x: float, _: float) -> str:
        allocation = self._allocations_by_step.get(round(x))
        return (
            f"{format_bytes(allocation.size_bytes)}, at {allocation.location or 'no line of the pair'}"
            if allocation
            else ""
        )

    def _handle_click(self, x: float, _: float) -> None:
        if (allocation := self._allocations_by_step.get(round(x))) and allocation.location:
            self.line_selected.emit(allocation.location, self._side)


class MemoryPanel(Panel):
    title = "Memory"
    initial_placeholder = "Run the pair to compare the memory that each implementation uses."

    def __init__(self) -> None:
        self.chart = BarChart("Memory in use")
        self.sizes = Table("Sizes", _SIZE_COLUMNS, stretch=0, numeric=range(1, len(_SIZE_COLUMNS)))
        self.steps = {side: _AllocationHistory(side) for side in Side}
        self._history_frame = create_frame(
            create_row(*((history, 1) for history in self.steps.values()), spacing=16)
        )
        self.allocations = Table("Largest allocations", _ALLOCATION_COLUMNS, stretch=0, numeric=(1, 2))
        self._sorted_allocations: list[tuple[Side, Allocation]] = []
        self._note = create_label(role="muted", wrap=True)
        parts = (
            create_chart_frame(self.chart, create_alpha_legend(_SEGMENT_ALPHAS)),
            self.sizes,
            self._note,
            (self._history_frame, 100),
            self.allocations,
        )
        super().__init__(create_column(*parts, None, spacing=10, margin=12), is_scrollable=True)
        for history in self.steps.values():
            history.line_selected.connect(self.line_selected)
        self.allocations.itemSelectionChanged.connect(self._emit_selection)

    def describe_changes(self, baseline: Result, result: Result) -> list[str]:
        return baseline_diff.describe_memory_changes(baseline, result)

    def select_data(self, result: Result) -> object:
        return result.memory and (result.memory, result.outcome)

    def draw(self, result: Result) -> None:
        self.chart.set_bars([_create_usage_bar(usage) for usage in result.memory])
        self.sizes.clear()
        for usage in result.memory:
            sizes = (
                usage.peak_bytes,
                usage.temporaries_bytes,
                usage.outputs_bytes,
                usage.inputs_bytes,
                usage.weights_bytes,
            )
            cells = ["" if size is None else format_bytes(size) for size in (*sizes, usage.growth_bytes)]
            self.sizes.add_row((usage.side.label, *cells)).setIcon(0, get_variant_icon(Contender(usage.side)))
            for index, text in enumerate(cells, 1):
                self.sizes.setColumnHidden(index, not text)
        self.sizes.fit_rows()
        self._note.setText(_format_note(result))
        self._note.setVisible(bool(self._note.text()))

        self._sorted_allocations = [
            (usage.side, allocation) for usage in result.memory for allocation in usage.allocations
        ]
        self._history_frame.setVisible(bool(self._sorted_allocations))
        max_bytes = max(usage.peak_bytes or 1 for usage in result.memory)
        for side, history in self.steps.items():
            history.setVisible(side in result.pair.sides)
        for usage in result.memory if self._sorted_allocations else ():
            self.steps[usage.side].draw(usage, max_bytes)
        self._sorted_allocations.sort(key=lambda entry: -entry[1].size_bytes)
        self.allocations.clear()
        for side, allocation in self._sorted_allocations[:_MAX_ROWS]:
            lifetime = "outlives the call" if allocation.freed_at is None else "temporary"
            row_item = self.allocations.add_row(
                (
                    f"{side.label}: {allocation.location or 'a library'}",
                    format_bytes(allocation.size_bytes),
                    lifetime,
                )
            )
            row_item.setIcon(0, get_variant_icon(Contender(side)))
        self.allocations.fit_rows()

    def _emit_selection(self) -> None:
        for row_item in self.allocations.selectedItems():
            side, allocation = self._sorted_allocations[self.allocations.indexOfTopLevelItem(row_item)]
            if allocation.location:
                self.line_selected.emit(allocation.location, side)


def _create_usage_bar(usage: MemoryUse) -> Bar:
    sizes = (usage.inputs_bytes + usage.weights_bytes, usage.outputs_bytes, usage.temporaries_bytes or 0)
    segments = tuple(zip(sizes, _SEGMENT_ALPHAS.values(), strict=True))
    return Bar(
        usage.side.label,
        sum(sizes),
        format_bytes(sum(sizes)),
        get_colors().get_side_color(usage.side),
        segments,
    )


def _format_note(result: Result) -> str:
    if result.memory[0].peak_bytes is None:
        return "These are tensor sizes. Peak memory is measured only when the pair is timed on a GPU."
    sentences = [] if result.settings.inspect else [f"Allocations were not traced. {NOT_INSPECTED_HINT}"]
    used_bytes = [sample.memory_used_bytes for sample in result.samples if sample.memory_used_bytes]
    if used_bytes and (total_bytes := result.device.memory_bytes):
        sentences.insert(
            0,
            f"Peak use of the whole GPU, from NVML: {format_bytes(max(used_bytes))} "
            f"of {format_bytes(total_bytes)}.",
        )
    return " ".join(sentences)
