"""Print the tables of docs/drawer.md from results/drawer/.

python scripts/compare_drawer.py
"""

import json

import numpy as np
from compare_pusht import RESULTS, interval, row

from crossmimic.envs.drawer.env import STAGES
from crossmimic.recipes.tables import DRAWER


def percent(method, points):
    """Of the episodes that earn so many, as (the seeds that have run, settings)."""
    rates = []
    for seed in DRAWER.seeds.get(method, (0,)):
        names = (f"{setting}_{method}_fast_{seed}.json" for setting in DRAWER.settings)
        files = [RESULTS.with_name("drawer") / name for name in names]
        if not all(file.exists() for file in files):
            break
        scores = np.array([json.loads(file.read_text()) for file in files])
        rates.append(100 * (scores >= points).mean(1))
    return np.reshape(rates, (-1, len(DRAWER.settings)))


def cell(rates):
    by_seed = f" ({', '.join(f'{rate:.0f}' for rate in rates)})" if len(rates) > 1 else ""
    return f"{rates.mean():.0f}%{by_seed}" if len(rates) else "not run"


if __name__ == "__main__":
    success = {method: percent(method, len(STAGES)) for method in ("expert", *DRAWER.seeds)}
    for method, rates in success.items():
        row(f"`{method}`", *map(cell, rates.T))
    lead = np.array([a - b for a, b in zip(success["egobridge"], success["cotrain"], strict=False)])
    row("`egobridge` less `cotrain`, in points", *map(interval, lead.T))
    print()
    for method in (each for each in DRAWER.seeds if len(success[each])):
        stages = np.stack([percent(method, 1 + each).mean(0) for each in range(len(STAGES))], 1)
        row(f"`{method}`", *(", ".join(f"{rate:.0f}" for rate in each) for each in stages))
