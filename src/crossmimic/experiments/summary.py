"""What a comparison found, with bootstrap intervals over seeds and episodes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from crossmimic.experiments.results import Result
from crossmimic.training.console import figure
from crossmimic.training.text_tables import aligned

_RESAMPLES = 10_000


class Estimate(NamedTuple):
    """A mean, and its 95% interval."""

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        interval = f" ({figure(self.low)} to {figure(self.high)})" * (self.low < self.high)
        return figure(self.mean) + interval


@dataclass(frozen=True)
class Row:
    setting: str
    method: str
    seeds: int
    score: Estimate
    success: float | None
    lead: Estimate | None
    """Over the first method, paired by seed and by episode."""


@dataclass(frozen=True)
class Summary:
    rows: list[Row]
    measure: str

    @classmethod
    def of(cls, results: Sequence[Result], methods: Sequence[str], measure: str) -> Self:
        """Those that are not among `methods`, such as an expert, come last."""
        cells: dict[tuple[str, str], dict[int, Result]] = defaultdict(dict)
        for each in sorted(results, key=lambda it: (it.setting, it.method, it.seed)):
            cells[each.setting, each.method][each.seed] = each
        places, rows = {name: place for place, name in enumerate(methods)}, []
        for setting, method in sorted(cells, key=lambda it: (it[0], places.get(it[1], np.inf))):
            own, first = cells[setting, method], cells.get((setting, methods[0]), {})
            shared = [seed for seed in own if seed in first] if places.get(method) else []
            leads = [np.subtract(own[seed].scores, first[seed].scores) for seed in shared]
            rates = [each.success for each in own.values() if each.success is not None]
            score = bootstrap(np.array([each.scores for each in own.values()]))
            success = float(np.mean(rates)) if rates else None
            lead = bootstrap(np.array(leads)) if leads else None
            rows.append(Row(setting, method, len(own), score, success, lead))
        return cls(rows, measure)

    def __str__(self) -> str:
        header = ["Setting", "Method", "Seeds", self.measure, "Success", "Less the first"]
        cells = [
            [
                *map(str, (row.setting, row.method, row.seeds, row.score)),
                "" if row.success is None else f"{row.success:.0%}",
                str(row.lead or ""),
            ]
            for row in self.rows
        ]
        note = "Brackets hold 95% bootstrap intervals. With under five seeds they are too narrow."
        return f"{aligned([header, *cells])}\n{note}"


def bootstrap(scores: NDArray[np.float64]) -> Estimate:
    """`scores` are (seeds, episodes). All seeds play the same episodes, so both are resampled."""
    random = np.random.default_rng(0)
    seeds, episodes = (
        random.multinomial(count, np.full(count, 1 / count), _RESAMPLES) / count
        for count in scores.shape
    )
    low, high = np.quantile((seeds @ scores * episodes).sum(1), [0.025, 0.975]).round(9)
    return Estimate(float(scores.mean()), float(low), float(high))
