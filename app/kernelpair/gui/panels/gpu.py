"""Panel that plots NVML counters over the run, with the run's phases as background bands."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGraphicsRectItem

from kernelpair.analysis.formatting import format_bytes
from kernelpair.gui.panels.panel import Panel
from kernelpair.gui.theme import get_colors, with_alpha
from kernelpair.gui.widgets.charts import compute_linear_ticks, create_chart_frame, format_swatch
from kernelpair.gui.widgets.labels import create_label, create_row, format_tooltip
from kernelpair.gui.widgets.plot import Plot
from kernelpair.model.measurements import GpuSample
from kernelpair.model.result import Phase, Result
from kernelpair.reporting import baseline_diff


@dataclass(frozen=True)
class _Counter:
    name: str
    definition: str
    read_value: Callable[[GpuSample], float | None]
    format_value: Callable[[float], str]
    full_scale: float = 1


_CLOCK = "SM clock"
_COUNTERS = (
    _Counter(
        "GPU utilization",
        "The fraction of time during which a kernel was running.",
        attrgetter("utilization_pct"),
        "{:.0f}%".format,
        100,
    ),
    _Counter(
        _CLOCK,
        "The SM clock frequency. A triangle marks throttling.",
        attrgetter("sm_clock_mhz"),
        "{:.0f} MHz".format,
    ),
    _Counter("Power", "Board power.", attrgetter("power_w"), "{:.0f} W".format),
    _Counter("Temperature", "GPU temperature.", attrgetter("temperature_c"), "{:.0f} °C".format, 90),
    _Counter("Memory", "GPU memory used by all processes.", attrgetter("memory_used_bytes"), format_bytes),
)
_PHASE_ALPHA = 34


def _get_phase_colors() -> dict[Phase, str]:
    colors = get_colors()
    return {
        Phase.COMPILE: colors.muted,
        Phase.CHECK: colors.warning,
        Phase.TIME: colors.success,
        Phase.INSPECT: colors.kernel,
    }


class _CounterChart:
    def __init__(self, counter: _Counter) -> None:
        self._counter = counter
        self._peak = create_label(role="muted")
        self._peak.setAlignment(Qt.AlignmentFlag.AlignRight)
        self._peak.setToolTip("The highest reading of the run, for the whole GPU")
        self._plot = Plot(counter.name)
        self._plot.left.hide()
        self._plot.bottom.setStyle(hideOverlappingLabels=False)
        self.widget = create_chart_frame(self._plot, self._peak, min_height=50)
        self.widget.setToolTip(format_tooltip(f"{counter.definition} Reported by NVML for the whole GPU."))

    def draw(self, result: Result) -> None:
        colors, counter = get_colors(), self._counter
        points = [
            (sample.time_s, value)
            for sample in result.samples
            if (value := counter.read_value(sample)) is not None
        ]
        self._plot.clear()
        if not points:
            self._peak.setText("not reported")
            return
        times_s, values = zip(*points, strict=True)
        end_s = result.duration_s or max(times_s[-1], 1)
        phase_ends_s = [start.time_s for start in result.phases[1:]] + [end_s]
        y_max = max(counter.full_scale, 1.15 * max(values))
        for start, phase_end_s in zip(result.phases, phase_ends_s, strict=False):
            if color := _get_phase_colors().get(start.phase):
                band = QGraphicsRectItem(start.time_s, -y_max, phase_end_s - start.time_s, 2 * y_max)
                band.setBrush(with_alpha(color, _PHASE_ALPHA))
                band.setPen(Qt.PenStyle.NoPen)
                self._plot.add(band)
        self._plot.add_line(times_s, values, color=colors.text)
        if throttled_points := [
            (sample.time_s, mhz)
            for sample in result.samples
            if sample.throttled and (mhz := counter.read_value(sample)) and counter.name == _CLOCK
        ]:
            self._plot.add(
                pg.ScatterPlotItem(pos=throttled_points, size=7, pen=None, brush=colors.warning, symbol="t")
            )
        self._plot.set_range((-0.04 * end_s, 1.04 * end_s), (-0.03 * y_max, y_max))
        self._plot.bottom.setTicks(
            [
                [
                    (tick_s, f"{text} s" if tick_s else text)
                    for tick_s, text in compute_linear_ticks(0, end_s * 0.95, 4)
                ]
            ]
        )
        self._peak.setText(f"peak {counter.format_value(max(values))}")


class GpuPanel(Panel):
    title = "GPU"
    initial_placeholder = (
        "Utilization, clock, power, temperature and memory appear here while a pair runs on a GPU."
    )

    def __init__(self) -> None:
        self._charts = [_CounterChart(counter) for counter in _COUNTERS]
        legend_label = create_label(role="muted")
        legend_label.setTextFormat(Qt.TextFormat.RichText)
        swatches = (format_swatch(color, phase.capitalize()) for phase, color in _get_phase_colors().items())
        legend_label.setText("<br>".join((*swatches, format_swatch(get_colors().warning, "Throttled", "▼"))))
        super().__init__(
            create_row(*((chart.widget, 1) for chart in self._charts), legend_label, spacing=16, margin=10)
        )

    def describe_changes(self, baseline: Result, result: Result) -> list[str]:
        return baseline_diff.describe_gpu_changes(baseline, result)

    def select_data(self, result: Result) -> object:
        return result.samples and (result.samples, result.duration_s)

    def get_empty_reason(self, result: Result) -> str:
        return "NVML reported nothing for this GPU." if result.device.is_gpu else "No GPU was used."

    def draw(self, result: Result) -> None:
        for chart in self._charts:
            chart.draw(result)
