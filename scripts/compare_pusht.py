"""Print the tables of PushT in docs/ from results/.

python scripts/compare_pusht.py
"""

import json
from pathlib import Path

import numpy as np
from scipy import stats

from crossmimic.experiments.tables import PUSHT, TABLES
from crossmimic.tasks.pusht.env import SOLVED_COVERAGE, SUCCESS_SCORE

RESULTS = Path(__file__).parents[1] / "results"
COMPARED = ("egobridge", "cotrain"), ("egobridge-unbalanced", "egobridge")
# Two shapes of one area have an intersection over union of c / (2 - c) at the coverage c.
IOU_SCORE = 2 * 0.9 / (1 + 0.9) / SOLVED_COVERAGE


def scores(method, task="pusht"):
    """(seeds, settings, episodes)"""
    name = f"{task}-video" if method.endswith("-video") else task
    table = TABLES[name]
    files = [
        [RESULTS / name / f"{setting}_{method}_fast_{seed}.json" for setting in table.settings]
        for seed in table.seeds.get(method, (0,))
    ]
    return np.array([[json.loads(file.read_text()) for file in each] for each in files])


def percent(method, least=SUCCESS_SCORE):
    return 100 * (scores(method) >= least).mean(2)


def row(*cells):
    print("|", " | ".join(cells), "|")


def cell(score, rates):
    by_seed = f" ({', '.join(f'{rate:.0f}' for rate in rates)})" if len(rates) > 1 else ""
    return f"{score:.2f}, {rates.mean():.0f}%{by_seed}"


def interval(differences):
    low, high = stats.ttest_1samp(differences, 0).confidence_interval(0.95)
    return f"{differences.mean():+.1f} ({low:+.1f} to {high:+.1f})"


if __name__ == "__main__":
    for method in ("expert", *PUSHT.seeds, "egobridge-video"):
        row(f"`{method}`", *map(cell, scores(method).mean((0, 2)), percent(method).T))
    for method in ("egobridge", "cotrain"):
        row(f"`{method}`, IoU", *(f"{rate:.0f}%" for rate in percent(method, IOU_SCORE).mean(0)))
    for method, other in COMPARED:
        lead = percent(method) - percent(other)
        row(f"`{method}` less `{other}`", *map(interval, lead.T), interval(lead.mean(1)))
    alone, video, labelled = (
        percent(each).mean(0) for each in ("target-only", "egobridge-video", "egobridge")
    )
    row("the videos' share", *(f"{each:.0%}" for each in (video - alone) / (labelled - alone)))
