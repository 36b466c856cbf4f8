"""The scripted Drawer demonstrators. Each plans a whole episode from the true starting state."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from crossmimic.tasks.drawer import scene
from crossmimic.tasks.egocentric.script import CLOSED, EXACT, LOOSE, OPEN, Script, Waypoint


class DrawerExpert(Script):
    def __init__(self, task: str) -> None:
        super().__init__(scene.STANCE.body(task), scene.OBJECTS)

    def _moves(self) -> Iterator[Mapping[str, Sequence[Waypoint]]]:
        tip, toy, front = self._seen["tip"][:3], self._seen["toy"], self._seen["drawer"]
        near, arc, rim = self._near, self._arc, scene.HALF_HEIGHT
        grasp = near(toy, (0, 0, 0.004), EXACT)
        drop = near(front, (0.055, 0, rim + 0.035), EXACT)
        behind = np.array([toy[0], (toy[1] + 3 * front[1]) / 4, front[2]])
        waypoints = (
            (tip, OPEN),
            (near(toy, (-0.04, -arc, 0.07 + arc), LOOSE), OPEN),
            (grasp, OPEN),
            (grasp, CLOSED),
            (near(behind, (0.03, -arc, rim + 0.06 + arc), LOOSE), CLOSED),
            (drop, CLOSED),
            (drop, OPEN),
            (near(front, (-0.05, -arc / 2, rim + 0.04), LOOSE / 2), CLOSED),
            (near(front, (-0.04, 0, 0.003), LOOSE / 3), CLOSED),
            (near(front, (scene.FACE - front[0], 0, 0.003), EXACT), CLOSED),
        )
        yield {"right": waypoints}
