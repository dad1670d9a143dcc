"""Panel that shows the GPU time and wall time per call of every timed variant."""

from statistics import median

from PySide6.QtWidgets import QTabBar

from kernelpair.analysis import timings
from kernelpair.analysis.formatting import format_count, format_duration, format_energy, format_ratio
from kernelpair.analysis.speedup import compute_percentiles
from kernelpair.gui.panels.panel import Panel
from kernelpair.gui.theme import get_colors, get_variant_icon
from kernelpair.gui.widgets.charts import Bar, BarChart, create_alpha_legend, create_chart_frame
from kernelpair.gui.widgets.labels import (
    create_clipped_label,
    create_column,
    create_label,
    create_row,
    format_tooltip,
)
from kernelpair.gui.widgets.plot import GRID_ALPHA, Plot
from kernelpair.gui.widgets.sample_charts import draw_distributions, draw_sample_sequence
from kernelpair.gui.widgets.table import Table
from kernelpair.model.result import Result
from kernelpair.model.timing import Contender, GpuTimer, Metric, SideTiming
from kernelpair.reporting import baseline_diff, result_text

_METRIC_LABELS = {Metric.GPU: "GPU, cold L2", Metric.WARM: "GPU, warm L2", Metric.CALL: "Wall time per call"}
_METRIC_TOOLTIPS = {
    Metric.GPU: "How long the GPU is busy with one call, after its L2 cache is flushed.",
    Metric.WARM: "How long the GPU is busy with one call, while the data is still in its L2 cache.",
    Metric.CALL: "Host time per back-to-back call, including launch overhead.",
}
_VARIANT_COLUMNS = {
    "Implementation": "",
    "Median": "The median of the samples.",
    "5% to 95%": "The 5th and 95th percentiles of the samples.",
    "Kernel's speedup": "This row's median divided by the kernel's, with its 95% confidence interval. "
    "The reference's CUDA graph is compared with the kernel's CUDA graph.",
}
_STARTUP_COLUMNS = {
    "Startup": "",
    "Compile": "Time in Triton, nvcc or torch.compile, or in capturing a graph. A cached build is faster.",
    "First call": "Host time of the first call, excluding compilation but including CUDA library startup.",
}
_SUSTAINED_COLUMNS = {
    "Sustained run": "Continuous back-to-back calls. Turn on Sustained Run to measure it.",
    "Wall time per call": "Measured after the clocks have stabilized under load.",
    "Power": "Board power, from NVML.",
    "Energy": "Energy per call.",
    "SM clock": "Mean SM clock, from NVML.",
}
_SEGMENT_ALPHAS = {"Kernels": 255, "Copies": 150, "Gaps": 55}


class LatencyPanel(Panel):
    title = "Latency"
    initial_placeholder = "Run the pair on a GPU to time the kernel against the reference."

    def __init__(self) -> None:
        self._explanation, self._method = create_label(wrap=True), create_clipped_label("muted")
        self._precision = create_label(role="muted", wrap=True)
        self.metrics = QTabBar(drawBase=False, expanding=False)
        self.metrics.setProperty("role", "segments")
        self.metrics.setAccessibleName("Timer")
        for metric, name in _METRIC_LABELS.items():
            self.metrics.setTabToolTip(self.metrics.addTab(name), format_tooltip(_METRIC_TOOLTIPS[metric]))
        self.sides = Table("Implementations", _VARIANT_COLUMNS, stretch=0, numeric=(1, 2, 3))
        self._startup = Table("Startup", _STARTUP_COLUMNS, stretch=0, numeric=(1, 2))
        self._sustained = Table("Sustained run", _SUSTAINED_COLUMNS, stretch=0, numeric=(1, 2, 3, 4))
        self.distributions, self._sequence_plot = Plot("Distribution"), Plot("Samples in order")
        self.distributions.left.hide()
        self._sequence_plot.left.setWidth(58)
        self._sequence_plot.left.setGrid(GRID_ALPHA)
        self.breakdown_chart = BarChart("Call time breakdown", label_pixels=100)
        self._breakdown_frame = create_chart_frame(self.breakdown_chart, create_alpha_legend(_SEGMENT_ALPHAS))
        self._breakdown_frame.setToolTip(
            format_tooltip("Kernels and copies are the warm GPU time. Gaps are the rest of a call.")
        )
        charts = create_row(
            *(
                (create_chart_frame(chart, min_height=120), 1)
                for chart in (self.distributions, self._sequence_plot)
            ),
            spacing=16,
        )
        content = create_column(
            self._explanation,
            create_row(self.metrics, (self._method, 1), spacing=12),
            self.sides,
            (charts, 1),
            self._breakdown_frame,
            self._startup,
            self._sustained,
            self._precision,
            margin=12,
        )
        super().__init__(content, is_scrollable=True)
        self.metrics.currentChanged.connect(self.redraw)

    def describe_changes(self, baseline: Result, result: Result) -> list[str]:
        return baseline_diff.describe_time_changes(baseline, result)

    def select_data(self, result: Result) -> object:
        return result.timing and (result.timing, result.outcome, self.metrics.currentIndex())

    def get_empty_reason(self, result: Result) -> str:
        return result_text.get_untimed_reason(result)

    def draw(self, result: Result) -> None:
        timing, metric = result.timing, list(_METRIC_LABELS)[self.metrics.currentIndex()]
        assert timing is not None
        if timing.gpu_timer is None:  # wall time is measured before GPU time
            metric = Metric.CALL
        samples = {entry.side: series for entry in timing.sides if (series := entry.get_series(metric))}
        timer = {GpuTimer.CUPTI: "CUPTI", GpuTimer.EVENTS: "CUDA events", None: ""}[timing.gpu_timer]
        rounds_text = format_count(len(samples[Contender.KERNEL].times_us), "round")
        self._method.setText(f"{rounds_text} by {'the host clock' if metric is Metric.CALL else timer}")
        self._explanation.setText(
            result_text.describe_main_cause(result) or ("Measuring…" if result.outcome is None else "")
        )
        self._precision.setText(f"Precision settings, the same for all implementations: {timing.precision}")
        draw_distributions(self.distributions, samples)
        draw_sample_sequence(self._sequence_plot, samples)
        self.sides.clear()
        for variant, series in samples.items():
            percentiles_us = compute_percentiles(series.times_us)
            cells = (
                format_duration(median(series.times_us)),
                f"{format_duration(percentiles_us[5])} – {format_duration(percentiles_us[95])}",
            )
            self.sides.add_row(
                (variant.label, *cells, _format_speedup_cell(result, variant, metric))
            ).setIcon(0, get_variant_icon(variant))
        self.sides.fit_rows()
        bars = [bar for entry in timing.sides if (bar := _create_breakdown_bar(entry))]
        self.breakdown_chart.set_bars(bars)
        self._breakdown_frame.setVisible(bool(bars))
        for table, format_cells in (
            (self._startup, _format_startup_cells),
            (self._sustained, _format_sustained_cells),
        ):
            table.clear()
            for entry in timing.sides:
                if any(row_cells := format_cells(entry)):
                    table.add_row((entry.side.label, *row_cells)).setIcon(0, get_variant_icon(entry.side))
            table.fit_rows()


def _format_speedup_cell(result: Result, variant: Contender, metric: Metric) -> str:
    speedup = (
        None
        if variant in (Contender.KERNEL, Contender.KERNEL_GRAPH)
        else timings.compute_speedup_over(result, variant, metric)
    )
    if not (speedup and speedup.ratio):
        return ""
    interval = " ({:.2f}–{:.2f})".format(*speedup.interval) if speedup.interval else ""
    return f"{format_ratio(speedup.ratio)}{interval}, {speedup.conclusion}"


def _create_breakdown_bar(timing: SideTiming) -> Bar | None:
    if (split := timings.split_call_time(timing)) is None:
        return None
    segments = tuple(zip(vars(split).values(), _SEGMENT_ALPHAS.values(), strict=True))
    total_us = sum(vars(split).values())
    return Bar(
        timing.side.label,
        total_us,
        format_duration(total_us),
        get_colors().get_variant_color(timing.side),
        segments,
    )


def _format_startup_cells(timing: SideTiming) -> list[str]:
    return [
        format_duration(time_us) if time_us else "" for time_us in (timing.compile_us, timing.first_call_us)
    ]


def _format_sustained_cells(timing: SideTiming) -> list[str]:
    if (sustained := timing.sustained) is None:
        return []
    clock = f"{sustained.sm_clock_mhz:.0f} MHz" if sustained.sm_clock_mhz else ""
    return [
        format_duration(sustained.call_us),
        f"{sustained.power_w:.0f} W" if sustained.power_w else "",
        format_energy(sustained.energy_uj) if sustained.energy_uj else "",
        f"{clock} (throttled)" if sustained.throttled else clock,
    ]
