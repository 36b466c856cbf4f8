"""results/<table>.png: the learning curves of a table's rows."""

from collections import defaultdict
from pathlib import Path

from crossmimic.core.files import replacing
from crossmimic.experiments.results import read_curve, read_results
from crossmimic.report.curves import Seeds, plot_spread

_MOST_LINES = 6


def draw_table(file: Path, unit: str, measure: str) -> None:
    """A panel per setting or, where the table has one method and few settings, a line for each."""
    rows = [(row, curve) for row in read_results(file) if (curve := read_curve(file, row))]
    methods, settings = ({row[key] for row, _ in rows} for key in ("method", "setting"))
    one_panel = len(methods) == 1 and len(settings) <= _MOST_LINES
    several_presets = len({row["preset"] for row, _ in rows}) > 1
    panels: dict[str, dict[str, Seeds]] = defaultdict(lambda: defaultdict(list))
    for row, curve in rows:
        panel, line = (row[key] for key in ("setting", "method")[:: -1 if one_panel else 1])
        panels[panel + several_presets * f", {row['preset']}"][line].append(curve)
    if panels:
        with replacing(file.with_suffix(".png")) as draft:
            draft.write_bytes(plot_spread(panels, unit, measure))
