"""results/<table>.png: the learning curves of a table's rows."""

from collections import defaultdict
from pathlib import Path

from crossmimic.core.files import replacing
from crossmimic.experiments.results import read_curve, read_results
from crossmimic.report.curves import Seeds, plot_spread


def draw_table(file: Path, unit: str, measure: str) -> None:
    """A panel per setting or, where the table has only one method, a line per setting."""
    rows = [(row, curve) for row in read_results(file) if (curve := read_curve(file, row))]
    one_method = len({row["method"] for row, _ in rows}) == 1
    several_presets = len({row["preset"] for row, _ in rows}) > 1
    panels: dict[str, dict[str, Seeds]] = defaultdict(lambda: defaultdict(list))
    for row, curve in rows:
        panel, line = (row[key] for key in ("setting", "method")[:: -1 if one_method else 1])
        panels[panel + several_presets * f", {row['preset']}"][line].append(curve)
    if panels:
        with replacing(file.with_suffix(".png")) as draft:
            draft.write_bytes(plot_spread(panels, unit, measure))
