"""Charts of an output mismatch: its location, and its errors compared with the reference's."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor

from kernelpair.gui.theme import get_colors
from kernelpair.gui.widgets.plot import Plot
from kernelpair.model.failure import ERROR_DECADES, Discrepancy


def draw_heat_map(plot: Plot, discrepancy: Discrepancy) -> None:
    colors, mismatch_fractions = get_colors(), np.array(discrepancy.mismatch_fractions)
    match_rgba, mismatch_rgba = (np.array(QColor(color).getRgb()) for color in (colors.raised, colors.error))
    # A cell with any mismatch gets an intensity of at least 0.4, so a single element is visible.
    intensity = np.where(mismatch_fractions > 0, 0.4 + 0.6 * mismatch_fractions, 0)[..., None]
    image = pg.ImageItem(
        (match_rgba + (mismatch_rgba - match_rgba) * intensity).astype(np.uint8),
        axisOrder="row-major",
        levels=(0, 255),
    )
    row_count = -(-int(np.prod(discrepancy.shape)) // discrepancy.column_count)
    image.setRect(QRectF(0, 0, discrepancy.column_count, row_count))
    plot.clear()
    plot.add(image)
    plot.view.invertY()
    plot.set_range((0, discrepancy.column_count), (0, row_count), padding=0.1)
    for axis, count in ((plot.bottom, discrepancy.column_count), (plot.left, row_count)):
        axis.setStyle(hideOverlappingLabels=False)
        axis.setTicks([[(index + 0.5, f"{index:,}") for index in sorted({0, count // 2, count - 1})]])


def draw_histogram(plot: Plot, discrepancy: Discrepancy) -> None:
    colors = get_colors()
    series = [
        (discrepancy.reference_error_histogram, colors.reference),
        (discrepancy.kernel_error_histogram, colors.kernel),
    ]
    counts = [(np.array(values), color) for values, color in series if values]
    nonempty_bins = np.flatnonzero(sum(values for values, _ in counts))
    # Bin 0 (no error) is handled separately, so the empty decades after it are omitted.
    first_bin = next((index for index in nonempty_bins if index), 1)
    bins = ([0] if 0 in nonempty_bins else []) + list(range(first_bin, nonempty_bins[-1] + 1))
    plot.clear()
    width = 0.8 / len(counts)
    for index, (values, color) in enumerate(counts):
        heights = np.log10(1 + values[bins] * 2)
        plot.add(
            pg.BarGraphItem(
                x0=np.arange(len(bins)) - 0.4 + index * width,
                width=width,
                height=heights,
                brush=color,
                pen=pg.mkPen(None),
            )
        )
    # The label of the NaN bin needs extra width.
    x_max = len(bins) - 0.3 + (0.15 * len(bins) if bins[-1] == len(ERROR_DECADES) else 0)
    max_count = max(int(values.max()) for values, _ in counts)
    plot.set_range((-0.7, x_max), (0, np.log10(1 + 2 * max_count) * 1.12))
    decades = range(0, len(str(max_count)), 1 + len(str(max_count)) // 4)
    plot.left.setTicks([[(np.log10(1 + 2 * 10**power), f"{10**power:,}") for power in decades]])
    step = 1 + len(bins) // 6
    x_ticks = [
        (position, _format_bin_label(index))
        for position, index in enumerate(bins)
        if position % step == (len(bins) - 1) % step
    ]
    plot.bottom.setTicks([x_ticks])


def _format_bin_label(bin_index: int) -> str:
    if bin_index in (0, len(ERROR_DECADES)):
        return "NaN+" if bin_index else "0"
    return f"1e{ERROR_DECADES[bin_index - 1]}" if ERROR_DECADES[bin_index - 1] else "1"
