"""The scripted Laundry demonstrators. Each plans a fold from where the cloth then lies."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from crossmimic.tasks.egocentric.bodies import Array
from crossmimic.tasks.egocentric.script import CLOSED, EXACT, LOOSE, OPEN, Script, Waypoint
from crossmimic.tasks.laundry import shirt
from crossmimic.tasks.laundry.env import OBJECTS, STANCE


class LaundryExpert(Script):
    def __init__(self, task: str) -> None:
        super().__init__(STANCE.body(task), OBJECTS)

    def _moves(self) -> Iterator[Mapping[str, Sequence[Waypoint]]]:
        rests = self._tips()
        for side, other in (("right", "left"), ("left", "right")):
            cuff, under = shirt.sleeve(side)
            fold = self._fold(side, cuff[1], under[1])
            waiting = [(self._tips()[other], OPEN)] + [(rests[other], OPEN)] * (len(fold) - 1)
            yield {side: fold, other: waiting}
        hem, collar = shirt.half()
        yield {
            "right": self._fold("right", hem[0], collar[0]),
            "left": self._fold("left", hem[-1], collar[-1]),
        }

    def _fold(self, side: str, held: int, onto: int) -> list[Waypoint]:
        """Carry one vertex to another, below the arc on which the cloth would be taut."""
        start, end = self._seen["shirt"].reshape(-1, 3)[[held, onto]]
        near, arc, out = self._near, self._arc, shirt.OUTWARDS[side]
        grasp, drop = near(start, (0, 0, 0.01), EXACT), near(end, (0, 0, 0.012), EXACT)
        height = 0.35 * float(np.linalg.norm(end - start))
        return [
            (self._tips()[side], OPEN),
            (near(start, (-0.02, out * arc, 0.05 + arc), LOOSE), OPEN),
            (grasp, OPEN),
            (grasp, CLOSED),
            (near((start + end) / 2, (0, 0, height), LOOSE / 3), CLOSED),
            (drop, CLOSED),
            (drop, OPEN),
        ]

    def _tips(self) -> dict[str, Array]:
        return dict(zip(STANCE.prefixes, self._seen["tip"].reshape(2, -1)[:, :3], strict=True))
