"""A policy's plans, drawn over the motion that was recorded."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from crossmimic.report.curves import grid_shape, png
from crossmimic.training.verdict import Trace

_MAX_PANELS = 60
_RECORDED, _PLANNED = "#1c1e21", "#d55e00"


def plot_motion(traces: Sequence[Trace]) -> bytes:
    """A PNG with a panel per component."""
    traces = traces[:_MAX_PANELS]
    rows, columns = grid_shape(len(traces))
    height = 1.5 * rows + 0.8
    # Fixed margins, since fitting them to dozens of panels takes seconds.
    margins = {"left": 0.07, "right": 0.99, "bottom": 0.5 / height, "top": 1 - 0.6 / height}
    figure = Figure((9, height), dpi=120)
    grid = figure.add_gridspec(rows, columns, hspace=0.55, wspace=0.27, **margins)
    for index, trace in enumerate(traces):
        axes = figure.add_subplot(grid[index])
        recorded, planned = (
            np.array(each, float).reshape(-1, 2) for each in (trace.recorded, trace.planned)
        )
        starts = np.roll(np.isnan(planned[:, 1]), 1).tolist()
        axes.plot(*recorded.T, color=_RECORDED, lw=1.2, label="recorded")
        axes.plot(*planned.T, ".-", color=_PLANNED, lw=1, ms=4, markevery=starts, label="planned")
        axes.set_title(trace.label, loc="left", y=1, fontsize=9, parse_math=False)
        axes.ticklabel_format(useOffset=False)
        axes.locator_params(nbins=3)
        axes.tick_params(labelsize=7)
        axes.spines[["top", "right"]].set_visible(False)
    # Left to fill its panel, a resting joint's noise would look like motion.
    least = max(np.ptp(axes.get_ylim()) for axes in figure.axes) / 10
    for axes in figure.axes:
        low, high = axes.get_ylim()
        margin = max(least - (high - low), 0) / 2
        axes.set_ylim(low - margin, high + margin)
    figure.legend(handles=figure.axes[0].lines, loc="upper center", ncols=2, frameon=False)
    figure.supxlabel("seconds", fontsize=9, y=0.1 / height)
    return png(figure)
