"""Panel that lists the tuned configurations and offers the best one as a patch."""

import math

from PySide6.QtWidgets import QPushButton

from kernelpair.analysis import tuning
from kernelpair.analysis.formatting import format_duration
from kernelpair.gui.column_definitions import get_column_definitions
from kernelpair.gui.panels.panel import Panel
from kernelpair.gui.theme import get_colors, get_icon, with_alpha
from kernelpair.gui.widgets.banner import Banner
from kernelpair.gui.widgets.charts import compute_log_ticks, create_chart_frame, create_legend, format_swatch
from kernelpair.gui.widgets.dot_chart import Dot, DotChart
from kernelpair.gui.widgets.labels import (
    create_column,
    create_frame,
    create_label,
    create_row,
    format_tooltip,
)
from kernelpair.gui.widgets.table import Table
from kernelpair.model.result import Result
from kernelpair.model.tuning import Attempt, format_config
from kernelpair.reporting.tuning_text import (
    ATTEMPT_HEADINGS,
    describe_tuning_outcome,
    format_attempt_cells,
    format_attempt_counts,
)

_DEFINITIONS = {
    "Status": "Only configurations that match the reference are timed. Hover over others for the reason.",
    "GPU time": "Time of the whole call, from a cold L2. Clearly slower configurations get fewer samples.",
}
_MAX_ROWS = 60
_PLACEHOLDER = "Search the selected Triton kernel's block sizes, warps and stages."


class TunePanel(Panel):
    title = "Tune"
    initial_placeholder = _PLACEHOLDER

    def __init__(self) -> None:
        colors = get_colors()
        self.outcome, self._notes = Banner(), create_label(role="muted", wrap=True)
        self.apply_button, self.patch_button = QPushButton("Apply Patch"), QPushButton("Save Patch…")
        self.apply_button.setProperty("role", "primary")
        self.apply_button.setToolTip("Writes the best config to your file. The Patch tab shows the change")
        self.export_button = QPushButton("Export CSV…")
        self._actions = create_frame(
            create_row(self.apply_button, self.patch_button, None, self.export_button)
        )
        self.chart = DotChart("GPU time vs occupancy")
        legend = create_legend(
            format_swatch(colors.success, "Best config", "★"),
            format_swatch(colors.text, "Current config", "◆"),
        )
        self._chart_frame = create_chart_frame(self.chart, legend, min_height=150)
        columns = get_column_definitions(ATTEMPT_HEADINGS, _DEFINITIONS)
        self.table = Table("Configurations", columns, stretch=0, numeric=range(2, len(columns)))
        parts = (self.outcome, self._actions, (self._chart_frame, 100), self._notes, self.table, None)
        super().__init__(
            create_column(*parts, spacing=10, margin=12), is_scrollable=True, action_text="Tune…"
        )
        self._attempts: list[Attempt] = []
        self.chart.point_selected.connect(self._select_attempt)

    def select_data(self, result: Result) -> object:
        """Return the attempts only after the search ends, since they change many times per second."""
        return result.settings.tune and (describe_tuning_outcome(result), result.outcome and result.attempts)

    def get_empty_reason(self, result: Result) -> str:
        return _PLACEHOLDER

    def draw(self, result: Result) -> None:
        colors, best = get_colors(), result.outcome and result.tuning and result.tuning.winner
        self.outcome.show_message(
            describe_tuning_outcome(result), *(("trophy-outline", colors.success) if best else ("tune",))
        )
        self._actions.setVisible(bool(result.outcome and result.attempts))
        for button in (self.apply_button, self.patch_button):
            button.setVisible(bool(best))
        fixed_notes, parameter_names = (
            (result.tuning.fixed_parameter_notes, " · ".join(result.tuning.current_config))
            if result.tuning
            else ((), "")
        )
        order_note = f"A configuration is {parameter_names}." if parameter_names and result.outcome else ""
        self._notes.setText(" ".join((format_attempt_counts(result), *fixed_notes, order_note)))

        self._attempts = tuning.select_top_attempts(result, _MAX_ROWS) if result.outcome else []
        self.table.clear()
        for attempt in self._attempts:
            config_text, *cells = format_attempt_cells(result, attempt)
            row_item = self.table.add_row((" · ".join(map(str, attempt.config.values())), *cells))
            row_item.setToolTip(0, format_tooltip(config_text))
            row_item.setToolTip(1, format_tooltip(attempt.reason) if attempt.reason else "")
            if role := tuning.get_attempt_role(result, attempt):
                row_item.setIcon(
                    1, get_icon("star", colors.success) if role == "winner" else get_icon("rhombus")
                )
        self.table.fit_rows()
        self._draw_chart(result, tuning.rank_attempts(result) if result.outcome else [])

    def _draw_chart(self, result: Result, ranked: list[Attempt]) -> None:
        colors = get_colors()
        marker_styles = {
            "winner": (colors.success, "star", 17),
            "in use": (colors.text, "d", 13),
            "": (with_alpha(colors.kernel, 170), "o", 7),
        }
        dots = []
        for attempt in sorted(ranked, key=lambda attempt: tuning.get_attempt_role(result, attempt)):
            if attempt.gpu_time_us and (percent := tuning.compute_occupancy_pct(result, attempt)) is not None:
                color, symbol, size_pixels = marker_styles[tuning.get_attempt_role(result, attempt)]
                tooltip = f"{format_config(attempt.config)}: {format_duration(attempt.gpu_time_us)}"
                dots.append(
                    Dot(
                        percent, math.log10(attempt.gpu_time_us), color, symbol, tooltip, attempt, size_pixels
                    )
                )
        self._chart_frame.setVisible(bool(dots))
        if dots:
            low, high = min(dot.y for dot in dots), max(dot.y for dot in dots)
            y_range = low - (margin := max(0.03, 0.12 * (high - low))), high + margin
            self.chart.draw(dots)
            x_ticks = [(float(percent), f"{percent}%") for percent in range(0, 101, 25)]
            self.chart.set_axes((-4, 106), y_range, x_ticks, compute_log_ticks(*y_range, format_duration, 5))

    def _select_attempt(self, attempt: Attempt) -> None:
        if attempt in self._attempts:
            self.table.setCurrentItem(self.table.get_rows()[self._attempts.index(attempt)])
