"""Print the tables of docs/drawer.md from results/drawer/.

python scripts/compare_drawer.py
"""

import numpy as np
from compare_pusht import interval, row, scores

from crossmimic.envs.drawer.env import STAGES
from crossmimic.recipes.tables import DRAWER


def percent(method, points):
    """Of the episodes that earn so many, by seed and setting."""
    return 100 * (scores(method, "drawer") >= points).mean(2)


def cell(rates):
    by_seed = f" ({', '.join(f'{rate:.0f}' for rate in rates)})" if len(rates) > 1 else ""
    return f"{rates.mean():.0f}%{by_seed}"


if __name__ == "__main__":
    for method in ("expert", *DRAWER.seeds):
        row(f"`{method}`", *map(cell, percent(method, len(STAGES)).T))
    lead = percent("egobridge", len(STAGES)) - percent("cotrain", len(STAGES))
    row("`egobridge` less `cotrain`, in points", *map(interval, lead.T))
    print()
    for method in DRAWER.seeds:
        stages = np.stack([percent(method, 1 + each).mean(0) for each in range(len(STAGES))], 1)
        row(f"`{method}`", *(", ".join(f"{rate:.0f}" for rate in each) for each in stages))
