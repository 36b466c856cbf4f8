"""The task, on MuJoCo's flex."""

from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from crossmimic.core.errors import unknown_name
from crossmimic.tasks.egocentric.bodies import Stance
from crossmimic.tasks.egocentric.env import EgocentricEnv, Observation, model_xml
from crossmimic.tasks.laundry import shirt

STANCE = Stance(
    "laundry",
    "laundry-hands",
    {"left": "left_", "right": "right_"},
    head_pitch=0.9,
    finger_pitch=0.9,
)
OBJECTS = {"shirt": shirt.FLAT.size}

_COLOURS = (0.8, 0.15, 0.15), (0.15, 0.55, 0.3), (0.9, 0.85, 0.3)
_SHIRT_STARTS = (0.29, -0.05, -0.3), (0.37, 0.05, 0.3)
"""The least and the most x, y and yaw."""
_TIP_STARTS = (0.16, 0.14, 0.10), (0.22, 0.22, 0.16)
"""Of the left tip. The right one's mirror them."""
_THICKNESS = 0.002
# Fingers that close to this opening pinch the nearest vertex, if it is within reach.
_PINCHING, _REACH = 0.35, 0.025


class LaundryEnv(EgocentricEnv):
    """Each fold earns a point, once and in order, when it lies and is let go: the right sleeve,
    the left sleeve and the lower half. The folds before it must still hold.
    """

    def __init__(self, task: str, look: str, size: int, render_mode: str | None) -> None:
        if look != "default":
            raise unknown_name("look", look, ["default"])
        body, template = STANCE.body(task), Path(__file__).with_name("scene.xml.jinja")
        xml = model_xml(
            template,
            body,
            vertices=shirt.FLAT,
            triangles=shirt.triangles(),
            cuffs=[shirt.sleeve(side)[0] for side in shirt.OUTWARDS],
            thickness=_THICKNESS,
        )
        super().__init__(body, xml, OBJECTS, size, render_mode)
        model = self._model
        first = model.jnt_qposadr[model.body_jntadr[model.flex_vertbodyid]]
        self._slides = first[:, None] + np.arange(3)
        self._pins = np.array(
            [
                [model.equality(f"{prefix}pin{index}").id for index in range(len(shirt.FLAT))]
                for prefix in self._prefixes.values()
            ]
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        model, data, random = self._model, self._data, self.np_random
        mujoco.mj_resetData(model, data)
        model.flex_rgba[0, :3] = random.choice(_COLOURS)
        x, y, yaw = random.uniform(*_SHIRT_STARTS)
        laid = Rotation.from_euler("z", yaw).apply(shirt.FLAT) + np.array([x, y, _THICKNESS])
        data.qpos[self._slides] = laid - shirt.FLAT
        self._place_body(
            {
                side: random.uniform(*_TIP_STARTS) * (1, out, 1)
                for side, out in shirt.OUTWARDS.items()
            }
        )
        self._points, self._closed = 0, np.zeros(len(self._pins), bool)
        return self._observe(), {}

    def step(
        self, action: NDArray[np.float32]
    ) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        self._move_body(action)
        observation, before = self._observe(), self._points
        self._pinch(observation)
        folds = shirt.folds(observation["shirt"].reshape(-1, 3))
        if not self._data.eq_active[self._pins].any():
            self._points = max(before, [*folds, False].index(False))
        is_done = self._points == len(folds)
        return observation, float(self._points - before), is_done, False, {"is_success": is_done}

    def _pinch(self, observation: Observation) -> None:
        """Two pads could not hold so coarse a cloth, so a vertex is pinned between them."""
        sides, vertices = len(self._pins), observation["shirt"].reshape(-1, 3)
        closed = observation["agent_pos"].reshape(sides, -1)[:, -1] < _PINCHING
        tips = observation["tip"].reshape(sides, -1)[:, :3]
        for side in np.flatnonzero(closed != self._closed):
            distances = np.linalg.norm(vertices - tips[side], axis=1)
            self._data.eq_active[self._pins[side]] = False
            if closed[side] and distances.min() < _REACH:
                self._data.eq_active[self._pins[side, distances.argmin()]] = True
        self._closed = closed

    def _observe(self) -> Observation:
        return self._observe_body() | {"shirt": self._data.flexvert_xpos.flatten()}
