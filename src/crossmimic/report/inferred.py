"""The motion that was inferred from videos, drawn on their frames."""

import numpy as np
from matplotlib.figure import Figure

from crossmimic.core import columns as named
from crossmimic.data.chunks import ChunkBatch
from crossmimic.kinematics.rig import Rig
from crossmimic.report.curves import png
from crossmimic.report.overlay import Pixels, project

_ROWS, _COLUMNS = 3, 6


def draw_inferred(samples: ChunkBatch, rig: Rig) -> bytes:
    figure = Figure((9, 9 * _ROWS / _COLUMNS), dpi=120, layout="constrained")
    grid = figure.subplots(_ROWS, _COLUMNS, subplot_kw={"xticks": [], "yticks": []})
    shown = np.linspace(0, len(samples.mask) - 1, grid.size).round().astype(int)
    for axes, row in zip(grid.flat, shown, strict=True):
        axes.imshow(samples.frames[row].numpy(), extent=(0, 1, 1, 0))
        axes.autoscale(False)
        for path in _paths(samples.actions[row][samples.mask[row]].numpy(), rig):
            axes.plot(*path.T, c="white", lw=2.6)
            axes.plot(*path.T, "o-", c="#d55e00", lw=1.4, ms=3, markevery=[0])
    return png(figure)


def _paths(chunk: Pixels, rig: Rig) -> list[Pixels]:
    """In shares of the picture. What has no place in it is drawn over time, from left to right."""
    names, width, lens = rig.body.action_names, rig.body.view_width, rig.spec.lens
    if width and {"x", "y"} <= set(names):
        return [chunk[:, [*map(names.index, "xy")]] / width]
    if lens and rig.arms:
        places = (named.sided(arm.side, named.POSITION) for arm in rig.arms)
        return [project(chunk[:, [*map(names.index, each)]], np.array(lens)) for each in places]
    moves = chunk - chunk[0]
    heights = 0.5 - 0.4 * moves / (np.abs(moves).max() + 1e-9)
    return [np.stack([np.linspace(0.1, 0.9, len(chunk)), each], 1) for each in heights.T]
