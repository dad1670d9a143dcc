"""Panel that lists the correctness checks and shows the mismatch of the one that failed."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QPushButton

from kernelpair.gui.panels.panel import Panel
from kernelpair.gui.theme import get_colors, get_icon
from kernelpair.gui.widgets.banner import Banner
from kernelpair.gui.widgets.charts import create_chart_frame, format_swatch
from kernelpair.gui.widgets.error_charts import draw_heat_map, draw_histogram
from kernelpair.gui.widgets.labels import (
    create_clipped_label,
    create_column,
    create_frame,
    create_label,
    create_row,
)
from kernelpair.gui.widgets.plot import Plot
from kernelpair.gui.widgets.table import Table
from kernelpair.model.failure import Discrepancy
from kernelpair.model.outcome import ProbeStatus
from kernelpair.model.result import Result
from kernelpair.reporting import baseline_diff
from kernelpair.store.reproduction import can_reproduce

_PROBE_COLUMNS = {
    "Check": "One call of each implementation, on separate copies of the same inputs.",
    "Result": "A check is skipped if its comparison would not be valid.",
    "Largest error": "The largest absolute difference from the reference's finite values.",
}
_ELEMENT_COLUMNS = {
    "Largest errors": "The element's index in the output.",
    "Kernel": "The kernel's value (actual).",
    "Reference": "The reference's value (expected).",
    "Difference": "The absolute difference.",
}


class CheckPanel(Panel):
    title = "Check"
    initial_placeholder = (
        "Run the pair to compare its outputs on provided, regenerated, mixed-sign and scaled inputs."
    )
    reproducer_save_requested = Signal()
    repaired_source_save_requested = Signal()

    def __init__(self) -> None:
        self.table = Table("Checks", _PROBE_COLUMNS, stretch=0, numeric=(2,))
        self.largest_errors_table = Table("Largest errors", _ELEMENT_COLUMNS, stretch=0, numeric=(1, 2, 3))
        self.heat_map, self.histogram = Plot("Mismatch map"), Plot("Error histogram")
        self._heat_map_caption, self._histogram_legend = (
            create_clipped_label("muted"),
            create_clipped_label("muted"),
        )
        self._histogram_legend.setTextFormat(Qt.TextFormat.RichText)
        charts = (self.heat_map, self._heat_map_caption), (self.histogram, self._histogram_legend)
        self.charts = create_frame(
            create_row(
                *(
                    (create_column(create_chart_frame(chart, min_height=100), caption, spacing=2), 1)
                    for chart, caption in charts
                ),
                spacing=18,
                margin=8,
            )
        )
        self.charts.setFixedHeight(220)
        self.repair = Banner()
        self.reproducer_button, self.repaired_source_button = (
            QPushButton("Save Reproducer…"),
            QPushButton("Save Repaired Source…"),
        )
        self.repaired_source_button.setProperty("role", "primary")
        self._actions = create_frame(
            create_column(
                self.repair, create_row(self.repaired_source_button, self.reproducer_button, None), margin=8
            )
        )
        self._notes = create_label(role="muted", wrap=True)
        content = create_column(
            self._actions,
            self.charts,
            self.table,
            create_column(self._notes, margin=8),
            self.largest_errors_table,
            None,
            spacing=2,
            margin=6,
        )
        super().__init__(content, is_scrollable=True)
        self.reproducer_button.clicked.connect(self.reproducer_save_requested)
        self.repaired_source_button.clicked.connect(self.repaired_source_save_requested)

    def describe_changes(self, baseline: Result, result: Result) -> list[str]:
        return baseline_diff.describe_check_changes(baseline, result)

    def select_data(self, result: Result) -> object:
        return result.probes and (result.probes, result.notes, result.device, result.failure)

    def get_empty_reason(self, result: Result) -> str:
        return "The pair ended before its outputs could be compared."

    def draw(self, result: Result) -> None:
        colors, failure = get_colors(), result.failure
        icons = {
            ProbeStatus.PASSED: get_icon("check", colors.success),
            ProbeStatus.FAILED: get_icon("close", colors.error),
            ProbeStatus.SKIPPED: get_icon("minus", colors.muted),
        }
        self.table.clear()
        for probe in result.probes:
            error = "" if probe.max_error is None else f"{probe.max_error:.2g}"
            self.table.add_row((probe.name, probe.status, error)).setIcon(0, icons[probe.status])
        self.table.fit_rows()
        device_note = (
            f"Checked on {result.device.model.name}."
            if result.device.is_gpu
            else "Checked on Triton's interpreter, which runs blocks sequentially and cannot expose races."
        )
        details = (f"{probe.name}: {probe.detail}" for probe in result.probes if probe.detail)
        self._notes.setText("\n".join((*details, device_note, *result.notes)))

        repair, discrepancy = (failure.repair, failure.discrepancy) if failure else (None, None)
        self._actions.setVisible(can_reproduce(result))
        self.repaired_source_button.setVisible(repair is not None)
        repair_message = (
            f"It passes every check once its arguments are reordered: {'; '.join(repair.changes)}."
            if repair
            else ""
        )
        self.repair.show_message(repair_message, "auto-fix", colors.success)
        for widget in (self.charts, self.largest_errors_table):
            widget.setVisible(discrepancy is not None)
        if discrepancy:
            self._draw_discrepancy(discrepancy)

    def _draw_discrepancy(self, discrepancy: Discrepancy) -> None:
        colors = get_colors()
        draw_heat_map(self.heat_map, discrepancy)
        draw_histogram(self.histogram, discrepancy)
        self._heat_map_caption.setText(
            f"{discrepancy.output} {list(discrepancy.shape)}, in rows of {discrepancy.column_count:,}"
        )
        kernel_swatch, reference_swatch = (
            format_swatch(colors.kernel, "Kernel"),
            format_swatch(colors.reference, "Reference"),
        )
        self._histogram_legend.setText(
            f"{reference_swatch} &nbsp;{kernel_swatch} &nbsp;against float64"
            if discrepancy.reference_error_histogram
            else f"{kernel_swatch} against the reference"
        )
        self.largest_errors_table.clear()
        for element in discrepancy.worst_elements:
            self.largest_errors_table.add_row(
                (str(list(element.index)), element.actual, element.expected, element.error)
            )
        self.largest_errors_table.fit_rows()
