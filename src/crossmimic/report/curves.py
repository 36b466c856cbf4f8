"""Learning curves."""

import io
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

Curve = Sequence[Mapping[str, Any]]
Seeds = list[Mapping[int, float]]
"""For each seed, its returns by step."""


def plot(curves: Mapping[str, Curve], metrics: Sequence[str], unit: str = "control steps") -> bytes:
    """A PNG with a panel per metric and a line per run."""
    rows, columns = grid_shape(len(metrics))
    figure = Figure((9, 3.6 if len(metrics) == 1 else 2.1 * rows), dpi=120, layout="constrained")
    for index, metric in enumerate(metrics, 1):
        axes = figure.add_subplot(rows, columns, index)
        lines = []
        for curve in curves.values():
            points = [row for row in curve if metric in row]
            steps, values = [row["step"] for row in points], [row[metric] for row in points]
            lines += axes.plot(steps, values, marker=".")
        _finish(axes, metric.replace("_", " "))
        if index == 1 and len(curves) > 1:
            for label in axes.legend(lines, list(curves), frameon=False, fontsize=8).get_texts():
                label.set_parse_math(False)
    figure.supxlabel(unit, fontsize=9)
    return png(figure)


def plot_spread(panels: Mapping[str, Mapping[str, Seeds]], unit: str, measure: str) -> bytes:
    """A PNG of mean curves, each with a band of one standard deviation over its seeds."""
    rows, columns = grid_shape(len(panels))
    figure = Figure(
        (9, 3.6 if len(panels) == 1 else 0.8 + 2.1 * rows), dpi=120, layout="constrained"
    )
    names = sorted({name for lines in panels.values() for name in lines})
    drawn = {}
    for index, (title, lines) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, index)
        for name, seeds in lines.items():
            steps = sorted(set.intersection(*(set(curve) for curve in seeds)))
            returns = np.array([[curve[step] for step in steps] for curve in seeds])
            mean, spread, colour = returns.mean(0), returns.std(0), f"C{names.index(name)}"
            (drawn[name],) = axes.plot(steps, mean, color=colour)
            axes.fill_between(steps, mean - spread, mean + spread, color=colour, alpha=0.2, lw=0)
        _finish(axes, title)
    handles = [drawn[name] for name in names]
    figure.legend(handles, names, loc="outside upper center", ncols=5, frameon=False, fontsize=8)
    figure.supxlabel(unit, fontsize=9)
    figure.supylabel(measure, fontsize=9)
    return png(figure)


def grid_shape(panels: int) -> tuple[int, int]:
    return math.ceil(panels / 3), min(panels, 3)


def _finish(axes: Axes, title: str) -> None:
    axes.set_title(title, loc="left", fontsize=10)
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)


def png(figure: Figure) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()
