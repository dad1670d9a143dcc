"""Panel that shows the roofline bound and how close each implementation comes to it."""

import math

import pyqtgraph as pg
from PySide6.QtWidgets import QFrame

from kernelpair.analysis import roofline, timings
from kernelpair.analysis.formatting import format_duration, format_rate
from kernelpair.gui.panels.panel import NOT_INSPECTED_HINT, Panel
from kernelpair.gui.theme import MARKERS, get_colors, with_alpha
from kernelpair.gui.widgets.charts import Bar, BarChart, create_chart_frame
from kernelpair.gui.widgets.labels import create_column, create_label
from kernelpair.gui.widgets.plot import GRID_ALPHA, Plot
from kernelpair.model.result import Result
from kernelpair.model.roofline import Work
from kernelpair.model.timing import Contender, Metric
from kernelpair.reporting import baseline_diff, result_text


class RooflinePanel(Panel):
    title = "Roofline"
    initial_placeholder = "Run the pair on a GPU to compare each implementation with the roofline bound."

    def __init__(self) -> None:
        self._explanation, self._method = create_label(wrap=True), create_label(role="muted", wrap=True)
        self.bars = BarChart(
            "GPU time and percent of the roofline bound", label_pixels=100, text_fraction=0.45
        )
        self.chart = Plot("FLOP/s vs arithmetic intensity (FLOP/byte)")
        self.chart.left.setGrid(GRID_ALPHA)
        self.chart.bottom.setGrid(GRID_ALPHA)
        self.chart.left.setWidth(104)
        self._bars_frame: QFrame = create_chart_frame(self.bars)
        self._chart_frame: QFrame = create_chart_frame(self.chart, min_height=150)
        parts = (self._explanation, self._bars_frame, (self._chart_frame, 100), self._method, None)
        super().__init__(create_column(*parts, spacing=10, margin=12), is_scrollable=True)

    def describe_changes(self, baseline: Result, result: Result) -> list[str]:
        return baseline_diff.describe_roofline_changes(baseline, result)

    def select_data(self, result: Result) -> object:
        return result.work and (result.work, result.ceilings, result.timing)

    def get_empty_reason(self, result: Result) -> str:
        if not result.settings.inspect:
            return NOT_INSPECTED_HINT
        return "FLOPs and bytes are counted from the reference, for a kernel that passes the check."

    def draw(self, result: Result) -> None:
        colors, work, bound = get_colors(), result.work, roofline.compute_roofline_bound(result)
        assert work is not None
        self._explanation.setText(result_text.describe_roofline(result))
        self._method.setText(_describe_method(result, work))
        variants = [timing.side for timing in result.timed_sides]
        times_us = {
            variant: time_us
            for variant in variants
            if (time_us := timings.get_median_us(result, variant, Metric.GPU))
        }
        self._bars_frame.setVisible(bool(bound and times_us))
        self._chart_frame.setVisible(bool(bound and times_us and bound.compute_us))
        if not (bound and times_us):
            return
        bars = [
            Bar(
                "Roofline bound",
                bound.least_us,
                format_duration(bound.least_us),
                with_alpha(colors.muted, 130),
            )
        ]
        for variant, time_us in times_us.items():
            text = f"{format_duration(time_us)}, {roofline.compute_efficiency_pct(result, variant):.0f}%"
            bars.append(Bar(variant.label, time_us, text, colors.get_variant_color(variant)))
        self.bars.set_bars(bars)
        if bound.compute_us:
            self._draw_roofline(work, bound, times_us)

    def _draw_roofline(
        self, work: Work, bound: roofline.RooflineBound, times_us: dict[Contender, float]
    ) -> None:
        """Draw the roofline and one point per variant. Both axes are in log10 coordinates."""
        colors, chart = get_colors(), self.chart

        def compute_log_flops(time_us: float) -> float:
            return math.log10(work.operations / time_us * 1e6)

        intensity, peak = math.log10(work.operations / work.min_bytes), compute_log_flops(bound.compute_us)
        ridge = intensity + peak - compute_log_flops(bound.memory_us)
        left, right = min(intensity, ridge) - 1, max(intensity, ridge) + 1
        bottom = min(peak - (ridge - left), *map(compute_log_flops, times_us.values())) - 0.3
        chart.clear()
        outline = [left, ridge, right], [peak - (ridge - left), peak, peak]
        chart.add_line(*outline, color=colors.muted, fillLevel=bottom, brush=with_alpha(colors.muted, 22))
        for variant, time_us in times_us.items():
            marker = {
                "size": 12,
                "pen": colors.surface,
                "brush": colors.get_variant_color(variant),
                "symbol": MARKERS[variant].symbol,
            }
            chart.add(pg.ScatterPlotItem([intensity], [compute_log_flops(time_us)], **marker))
        chart.set_range((left, right), (bottom, peak + 0.3))
        x_powers, y_powers = (
            range(math.ceil(low), math.floor(high) + 1) for low, high in ((left, right), (bottom, peak + 0.3))
        )
        chart.bottom.setTicks([[(power, f"{10.0**power:,g}") for power in x_powers]])
        chart.left.setTicks(
            [
                [
                    (power, format_rate(10.0**power, "FLOP").replace(".00", "").replace(".0", ""))
                    for power in y_powers
                ]
            ]
        )


def _describe_method(result: Result, work: Work) -> str:
    sentences = (
        [f"Not counted: the arithmetic of {', '.join(work.uncounted_operators)}."]
        if work.uncounted_operators
        else []
    )
    if (ceilings := result.ceilings) is None:
        return " ".join((*sentences, "The roofline bound requires peak rates, which are measured on a GPU."))
    rates = (
        f"{format_rate(per_us * 1e6, 'FLOP')} in {operation_type}"
        for operation_type, per_us in ceilings.operations_per_us.items()
        if operation_type in (roofline.NON_MATRIX_DTYPE, *work.matrix_operations)
    )
    bandwidth = format_rate(roofline.compute_peak_bytes_per_us(ceilings.streaming) * 1e6, "B")
    sentences.append(f"Measured on this GPU: {bandwidth} for a large copy, and {', '.join(rates)}.")
    return " ".join(
        (
            *sentences,
            "The memory limit is the time of a streaming kernel that moves the same number of bytes.",
        )
    )
