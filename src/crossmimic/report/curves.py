"""Learning curves."""

import io
import math
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

Curve = Sequence[Mapping[str, Any]]


def plot(curves: Mapping[str, Curve], metrics: Sequence[str], unit: str = "control steps") -> bytes:
    """A PNG with a panel per metric and a line per run."""
    columns = min(len(metrics), 3)
    rows = math.ceil(len(metrics) / columns)
    figure = Figure((9, 3.6 if len(metrics) == 1 else 2.1 * rows), dpi=120, layout="constrained")
    for index, metric in enumerate(metrics, 1):
        axes = figure.add_subplot(rows, columns, index)
        lines = []
        for curve in curves.values():
            points = [row for row in curve if metric in row]
            steps, values = [row["step"] for row in points], [row[metric] for row in points]
            lines += axes.plot(steps, values, marker=".")
        axes.set_title(metric.replace("_", " "), loc="left", fontsize=10)
        axes.set_xlim(left=0)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        if index == 1 and len(curves) > 1:
            for label in axes.legend(lines, list(curves), frameon=False, fontsize=8).get_texts():
                label.set_parse_math(False)
    figure.supxlabel(unit, fontsize=9)
    return png(figure)


def png(figure: Figure) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()
