"""Print the tables of docs/drawer.md from results/.

python scripts/compare_drawer.py
"""

import numpy as np
from compare_pusht import COMPARED, interval, row, scores

from crossmimic.experiments.tables import DRAWER
from crossmimic.tasks.drawer.env import STAGES


def percent(method, points):
    """Of the episodes that earn so many, as (seeds, settings)."""
    return 100 * (scores(method, "drawer") >= points).mean(2)


def cell(rates):
    by_seed = f" ({', '.join(f'{rate:.0f}' for rate in rates)})" if len(rates) > 1 else ""
    return f"{rates.mean():.0f}%{by_seed}"


if __name__ == "__main__":
    methods = *DRAWER.seeds, "egobridge-video"
    success = {method: percent(method, len(STAGES)) for method in ("expert", *methods)}
    for method, rates in success.items():
        row(f"`{method}`", *map(cell, rates.T))
    for method, other in COMPARED:
        row(f"`{method}` less `{other}`", *map(interval, (success[method] - success[other]).T))
    print()
    for method in methods:
        stages = np.stack([percent(method, 1 + each).mean(0) for each in range(len(STAGES))], 1)
        row(f"`{method}`", *(", ".join(f"{rate:.0f}" for rate in each) for each in stages))
