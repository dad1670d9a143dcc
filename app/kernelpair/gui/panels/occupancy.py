"""Panel that shows the selected kernel's theoretical and achieved occupancy, and occupancy curves."""

import pyqtgraph as pg
from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QComboBox, QPushButton

from kernelpair.analysis.formatting import format_rate
from kernelpair.analysis.gpm_metrics import compute_gpm_metrics
from kernelpair.analysis.kernels import select_longest_kernels, shorten_kernel_name
from kernelpair.analysis.occupancy import (
    Limiter,
    compute_grid_limited_pct,
    compute_kernel_occupancy,
    compute_occupancy_curve,
)
from kernelpair.gui.column_definitions import SHARED_DEFINITIONS
from kernelpair.gui.panels.kernels import MAX_KERNEL_ROWS
from kernelpair.gui.panels.panel import Panel
from kernelpair.gui.theme import get_colors, get_variant_icon
from kernelpair.gui.widgets.charts import compute_linear_ticks, create_chart_frame
from kernelpair.gui.widgets.figure import Figure
from kernelpair.gui.widgets.labels import create_column, create_frame, create_label, create_row
from kernelpair.gui.widgets.plot import GRID_ALPHA, Plot
from kernelpair.model.device import KIB, GpuModel
from kernelpair.model.measurements import Kernel
from kernelpair.model.result import Result
from kernelpair.reporting import baseline_diff
from kernelpair.reporting.result_text import describe_grid, format_limiters

_CURVE_TITLES = {
    Limiter.WARPS: "Warps per block",
    Limiter.REGISTERS: "Registers per thread",
    Limiter.SHARED: "Shared KiB per block",
}


class OccupancyPanel(Panel):
    title = "Occupancy"
    initial_placeholder = "Run the pair to see each kernel's occupancy and what limits it. This needs no GPU."
    replay_requested = Signal(object)

    def __init__(self) -> None:
        self.picker = QComboBox(minimumContentsLength=12)
        self.picker.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.picker.setAccessibleName("GPU kernel")
        self._kernels: list[Kernel] = []
        self.replay_button = QPushButton("Measure This Kernel")
        self.replay_button.setToolTip(
            "Runs the pair again, and replays this kernel while NVML collects counters"
        )
        self.theoretical = Figure("Theoretical", SHARED_DEFINITIONS["Occupancy"])
        self._grid_limited = Figure(
            "Grid-limited", "Computed: the occupancy that the grid size allows, over all SMs."
        )
        self.measured = Figure(
            "Achieved", "Resident warps on the active SMs, from NVML while the kernel is replayed."
        )
        self._activity = Figure(
            "SMs active", "The fraction of the replay in which an SM had a resident warp, over all SMs."
        )
        self._tensor = Figure("Tensor cores active", "The fraction of the replay in which they were active.")
        self._dram = Figure("DRAM bandwidth", "Reads and writes together, during the replay.")
        self._counters = create_frame(
            create_row(*((figure, 1) for figure in (self._activity, self._tensor, self._dram)))
        )
        self._explanation = create_label(wrap=True)
        self.curves = {resource: Plot(name) for resource, name in _CURVE_TITLES.items()}
        for curve in self.curves.values():
            curve.left.setStyle(hideOverlappingLabels=False)
            curve.left.setGrid(GRID_ALPHA)
            curve.left.setTicks([[(percent, f"{percent}%") for percent in (0, 50, 100)]])
        content = create_column(
            create_row((self.picker, 1), self.replay_button),
            create_row(*((figure, 1) for figure in (self.theoretical, self._grid_limited, self.measured))),
            self._counters,
            self._explanation,
            (
                create_row(
                    *((create_chart_frame(curve, min_height=100), 1) for curve in self.curves.values()),
                    spacing=12,
                ),
                1,
            ),
            create_label(
                "Each curve is theoretical occupancy as one resource varies. The dot is the current value.",
                "muted",
                wrap=True,
            ),
            spacing=10,
            margin=12,
        )
        super().__init__(content, is_scrollable=True)
        self.picker.activated.connect(self._emit_selection)
        self.replay_button.clicked.connect(lambda: self.replay_requested.emit(self.kernel))

    def describe_changes(self, baseline: Result, result: Result) -> list[str]:
        return baseline_diff.describe_occupancy_changes(baseline, result, self.kernel)

    def select_data(self, result: Result) -> object:
        return self.kernel and (self.kernel, result.kernels, result.device, result.outcome)

    def get_empty_reason(self, result: Result) -> str:
        return "No kernel was launched." if result.probes else super().get_empty_reason(result)

    def draw(self, result: Result) -> None:
        kernel, gpu = self.kernel, result.device.model
        assert kernel is not None
        with QSignalBlocker(self.picker):
            self.picker.clear()
            self._kernels = select_longest_kernels(result, MAX_KERNEL_ROWS)
            if kernel not in self._kernels:
                self._kernels.append(kernel)
            for listed_kernel in self._kernels:
                self.picker.addItem(
                    get_variant_icon(listed_kernel.side),
                    f"{listed_kernel.side.label}: {shorten_kernel_name(listed_kernel.name)}",
                )
            self.picker.setCurrentIndex(self._kernels.index(kernel))
        kernel_limits, fill_pct = compute_kernel_occupancy(kernel, gpu), compute_grid_limited_pct(kernel, gpu)
        self.theoretical.show_value(
            f"{kernel_limits.theoretical_pct:.0f}%",
            f"limited by {format_limiters(kernel_limits)}",
        )
        self._grid_limited.show_value(
            f"{fill_pct:.0f}%" if fill_pct >= 1 else "<1%", f"of {gpu.sm_count} SMs' warps"
        )
        counters = compute_gpm_metrics(kernel, gpu)
        missing_reason = "withheld" if counters else "not measured" if result.device.is_gpu else "needs a GPU"
        self.measured.show_value(
            *(
                (_format_percent(counters.occupancy_pct), "on active SMs")
                if counters and counters.occupancy_pct
                else ("–", missing_reason)
            )
        )
        self._counters.setVisible(counters is not None)
        if counters:
            self._activity.show_value(_format_percent(counters.sm_activity_pct))
            self._tensor.show_value(_format_percent(counters.tensor_pct))
            self._dram.show_value(
                format_rate(counters.dram_bytes_per_s, "B") if counters.dram_bytes_per_s else "–"
            )
        can_replay = bool(result.outcome and kernel.gpu_time_us and not kernel.side.is_extra)
        self.replay_button.setVisible(can_replay and counters is None)
        self._explanation.setText(
            f"{describe_grid(kernel, gpu)} {counters.omission_reason if counters else ''}"
        )
        for resource, curve in self.curves.items():
            _draw_curve(curve, kernel, gpu, resource)

    def _emit_selection(self, index: int) -> None:
        self.kernel_selected.emit(self._kernels[index])


def _format_percent(value: float | None) -> str:
    return "–" if value is None else f"{value:.0f}%"


def _draw_curve(curve: Plot, kernel: Kernel, gpu: GpuModel, resource: Limiter) -> None:
    colors, (current_amount, pct_by_amount) = get_colors(), compute_occupancy_curve(kernel, gpu, resource)
    unit = KIB if resource is Limiter.SHARED else 1
    amounts = [amount / unit for amount in pct_by_amount]
    curve.clear()
    curve.add_line(amounts, list(pct_by_amount.values()), color=colors.muted)
    dot = pg.ScatterPlotItem(
        [current_amount / unit],
        [pct_by_amount[current_amount]],
        size=11,
        pen=colors.surface,
        brush=colors.get_variant_color(kernel.side),
    )
    curve.add(dot)
    curve.set_range((0, amounts[-1]), (0, 106), padding=0.08)
    curve.bottom.setTicks([compute_linear_ticks(0, amounts[-1], 4)])
