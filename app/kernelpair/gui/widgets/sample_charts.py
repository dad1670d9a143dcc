"""Charts of one metric's samples: the distribution of each variant, and the samples by round."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyqtgraph as pg

from kernelpair.gui.theme import MARKERS, get_colors, with_alpha
from kernelpair.gui.widgets.charts import compute_time_ticks
from kernelpair.gui.widgets.plot import Plot
from kernelpair.model.timing import Contender, Series

_DENSITY_POINT_COUNT = 400

Samples = Mapping[Contender, Series]


def draw_distributions(plot: Plot, samples: Samples) -> None:
    """Draw the sample density of each variant.

    Each curve is normalized to the same height, since a narrow distribution would flatten the others.
    """
    low, high = _compute_range_us(samples)
    xs = np.linspace(low, high, _DENSITY_POINT_COUNT)
    plot.clear()
    for variant, series in samples.items():
        times_us, color = np.array(series.times_us), get_colors().get_variant_color(variant)
        iqr_us = np.ptp(np.percentile(times_us, [25, 75]))
        bandwidth_us = max(0.7 * iqr_us / len(times_us) ** 0.2, (high - low) / 150)
        density = np.exp(-0.5 * ((xs[:, None] - times_us) / bandwidth_us) ** 2).sum(1)
        density /= density.max() or 1
        visible_density = np.where(density > 0.002, density, np.nan)
        plot.add_line(xs, density, None, fillLevel=0, brush=with_alpha(color, 70))
        plot.add_line(xs, visible_density, color=color, connect="finite")
        plot.add(_create_markers(variant, [np.median(times_us)], [1.1], 8))
    plot.set_range((low, high), (0, 1.2))
    plot.bottom.setTicks([compute_time_ticks(low, high, 4)])


def draw_sample_sequence(plot: Plot, samples: Samples) -> None:
    """Plot the samples by round. Throttled rounds are shaded, and outliers are clipped to the y range."""
    low, high = _compute_range_us(samples)
    round_count = max(len(series.times_us) for series in samples.values())
    plot.clear()
    if throttled := sorted({round_index for series in samples.values() for round_index in series.throttled}):
        shade = with_alpha(get_colors().warning, 45)
        plot.add(
            pg.BarGraphItem(x=np.add(throttled, 1), width=1, y0=low, y1=high, brush=shade, pen=pg.mkPen(None))
        )
    for variant, series in samples.items():
        plot.add(
            _create_markers(
                variant, range(1, len(series.times_us) + 1), np.clip(series.times_us, low, high), 5
            )
        )
    plot.set_range((0, round_count * 1.06 + 1), (low, high), padding=0.02)
    plot.left.setTicks([compute_time_ticks(low, high, 4)])
    plot.bottom.setTicks(
        [[(round_count, str(round_count)), (max(1, round_count // 2), str(max(1, round_count // 2)))]]
    )


def _create_markers(variant: Contender, xs: Any, ys: Any, size_pixels: int) -> Any:
    brush = get_colors().get_variant_color(variant)
    return pg.ScatterPlotItem(
        list(xs), list(ys), size=size_pixels, pen=None, brush=brush, symbol=MARKERS[variant].symbol
    )


def _compute_range_us(samples: Samples) -> tuple[float, float]:
    bounds_us = np.array([np.percentile(series.times_us, [0, 95]) for series in samples.values()])
    low, high = bounds_us.min(), bounds_us.max()
    margin = max(0.15 * (high - low), 0.02 * high) or 1
    return max(0, low - margin), high + margin
