"""Panel that lists the kernel launches of every implementation."""

import math

from PySide6.QtCore import QSignalBlocker, Qt

from kernelpair.analysis.formatting import format_bytes, format_duration
from kernelpair.analysis.kernels import create_time_share_getter, select_longest_kernels, shorten_kernel_name
from kernelpair.analysis.occupancy import compute_kernel_occupancy, compute_wave_count
from kernelpair.gui.column_definitions import SHARED_DEFINITIONS
from kernelpair.gui.panels.panel import Panel
from kernelpair.gui.theme import get_variant_icon
from kernelpair.gui.widgets.labels import create_column, create_label, format_tooltip
from kernelpair.gui.widgets.table import Cell, Table
from kernelpair.model.measurements import Kernel
from kernelpair.model.result import Result
from kernelpair.reporting import baseline_diff
from kernelpair.reporting.result_text import format_limiters

_COLUMNS = {
    "Implementation": "",
    "GPU kernel": "Launches of one kernel with one configuration share a row.",
    "Time": "Measured median GPU time in one call, from a cold L2.",
    "Share": "Fraction of the implementation's total kernel time.",
    "Grid": "Blocks along each axis.",
    "Block": "Threads per block.",
    "Regs": SHARED_DEFINITIONS["Regs"],
    "Spills": SHARED_DEFINITIONS["Spills"],
    "Shared": SHARED_DEFINITIONS["Shared"],
    "Waves": "Grid size divided by the number of blocks that can be resident on the GPU.",
    "Occupancy": SHARED_DEFINITIONS["Occupancy"],
    "Limited by": "The resource that limits occupancy.",
    "Autotuner's choice": "The configuration that triton.autotune chose.",
}
MAX_KERNEL_ROWS = 100
_KERNEL_INDEX_ROLE = Qt.ItemDataRole.UserRole + 1


class KernelsPanel(Panel):
    title = "Kernels"
    initial_placeholder = "Run the pair to list the GPU kernels that it launches."

    def __init__(self) -> None:
        self.table = Table("Kernels", _COLUMNS, stretch=1, numeric=range(2, 11), sortable=True)
        self._kernels: list[Kernel] = []
        self._omitted_note = create_label(role="muted")
        super().__init__(create_column(self.table, self._omitted_note, spacing=2, margin=6))
        self.table.itemSelectionChanged.connect(self._emit_selection)
        self.table.itemClicked.connect(self._emit_selection)

    def describe_changes(self, baseline: Result, result: Result) -> list[str]:
        return baseline_diff.describe_kernel_changes(baseline, result)

    def select_data(self, result: Result) -> object:
        return result.kernels and (result.kernels, result.device)

    def get_empty_reason(self, result: Result) -> str:
        return "No kernel was launched." if result.probes else super().get_empty_reason(result)

    def draw(self, result: Result) -> None:
        self._kernels, get_time_share = (
            select_longest_kernels(result, MAX_KERNEL_ROWS),
            create_time_share_getter(result),
        )
        omitted_count = len(result.kernels) - len(self._kernels)
        self._omitted_note.setText(
            f"Shorter kernels omitted: {omitted_count:,}. See File > Export Details > Kernels."
        )
        self._omitted_note.setVisible(omitted_count > 0)
        with QSignalBlocker(self.table), self.table.rebuild_rows():
            for kernel_index, kernel in enumerate(self._kernels):
                row_item = self.table.add_row(_format_cells(result, kernel, get_time_share(kernel)))
                row_item.setIcon(0, get_variant_icon(kernel.side))
                row_item.setToolTip(1, format_tooltip(kernel.name))
                row_item.setData(0, _KERNEL_INDEX_ROLE, kernel_index)
        for column_index in (2, 3):
            self.table.setColumnHidden(
                column_index, all(kernel.gpu_time_us is None for kernel in result.kernels)
            )
        self.table.setColumnHidden(
            len(_COLUMNS) - 1, not any(kernel.autotune_config for kernel in result.kernels)
        )

    def show_kernel(self, result: Result) -> None:
        with QSignalBlocker(self.table):
            for row_item in self.table.get_rows():
                if self._kernels[row_item.data(0, _KERNEL_INDEX_ROLE)] == self.kernel:
                    self.table.setCurrentItem(row_item)

    def _emit_selection(self) -> None:
        for row_item in self.table.selectedItems():
            self.kernel_selected.emit(self._kernels[row_item.data(0, _KERNEL_INDEX_ROLE)])


def _format_cells(result: Result, kernel: Kernel, time_share: float | None) -> list[Cell]:
    gpu, time_us, local_bytes = result.device.model, kernel.gpu_time_us, kernel.local_bytes_per_thread
    kernel_limits, wave_count = compute_kernel_occupancy(kernel, gpu), compute_wave_count(kernel, gpu)
    return [
        kernel.side.label,
        shorten_kernel_name(kernel.name) + (f"  ×{kernel.launches:,}" if kernel.launches > 1 else ""),
        "" if time_us is None else (format_duration(time_us), time_us),
        "" if time_share is None else (f"{time_share:.0%}", time_share),
        ("×".join(map(str, kernel.grid)).removesuffix("×1").removesuffix("×1"), math.prod(kernel.grid)),
        (str(kernel.threads_per_block), kernel.threads_per_block),
        (str(kernel.registers_per_thread), kernel.registers_per_thread),
        "" if local_bytes is None else (format_bytes(local_bytes), local_bytes),
        (format_bytes(kernel.shared_bytes), kernel.shared_bytes),
        "" if wave_count is None else (f"{wave_count:,.2f}" if wave_count >= 0.01 else "<0.01", wave_count),
        (f"{kernel_limits.theoretical_pct:.0f}%", kernel_limits.theoretical_pct),
        format_limiters(kernel_limits),
        kernel.autotune_config,
    ]
