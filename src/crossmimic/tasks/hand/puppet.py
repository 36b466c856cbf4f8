"""The hand as a MuJoCo skin, which pinches where it is told to. It touches nothing."""

from typing import Any

import mujoco
import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from crossmimic.tasks.hand.mesh import hand_mesh
from crossmimic.tasks.hand.stage import Array

_SKIN = 0.8, 0.58, 0.47, 1
_FIRSTS = 1, 5, 10, 15, 20
_THUMB_TIP, _INDEX_TIP = 4, 9
# In degrees, at each finger's three joints: with the pinch shut, and wide open.
_CURLS = np.array(
    [
        [(45, 40, 20), (22, 25, 12), (12, 22, 12), (5, 18, 10)],
        [(12, 20, 10), (10, 16, 8), (6, 14, 8), (2, 12, 8)],
    ]
)
# Between the tips' joints, in metres.
_SHUT, _WIDE = 0.015, 0.09


class Puppet:
    def __init__(self, spec: Any) -> None:
        """Adds the hand and its sleeve to `spec`, behind all that it has."""
        mesh = hand_mesh()
        self._rest = mesh.joints
        self._names = [f"hand {joint}" for joint in range(len(mesh.joints))]
        bones = [spec.worldbody.add_body(name=name) for name in self._names]
        wrist = np.array([0, 0.01, 0, 0, 0.08, 0])
        for reach, radius, colour in (
            (wrist, 0.026, _SKIN),
            (wrist * 9, 0.036, (0.2, 0.25, 0.4, 1)),
        ):
            bones[0].add_geom(
                type=mujoco.mjtGeom.mjGEOM_CAPSULE, fromto=reach, size=[radius] * 3, rgba=colour
            )
        moved = [np.flatnonzero(each) for each in mesh.weights.T]
        # MuJoCo refuses a bone that moves no vertex.
        used = [joint for joint, vertices in enumerate(moved) if len(vertices)]
        skin = spec.add_skin(name="hand", rgba=_SKIN)
        skin.vert, skin.face = mesh.vertices.ravel(), mesh.faces.ravel()
        skin.bodyname = [self._names[joint] for joint in used]
        skin.bindpos, skin.bindquat = mesh.joints[used].ravel(), [1, 0, 0, 0] * len(used)
        skin.vertid = [moved[joint].tolist() for joint in used]
        skin.vertweight = [mesh.weights[moved[joint], joint].tolist() for joint in used]
        self._thumbs = np.array([self._thumb(share) for share in (0, 1)])

    def pose(self, model: Any, data: Any, pinch: Array, opening: float, turn: Rotation) -> None:
        """Unturned, the fingers point along x and the palm faces down."""
        share = float(np.interp(opening, (_SHUT, _WIDE), (0, 1)))
        places, turns = self._joints(share, (1 - share) * self._thumbs[0] + share * self._thumbs[1])
        turn = turn * Rotation.from_matrix([[0, -1, 0], [0, 0, -1], [1, 0, 0]])
        places = pinch + turn.apply(places - places[[_THUMB_TIP, _INDEX_TIP]].mean(0))
        bones = [model.body(name).id for name in self._names]
        model.body_pos[bones] = places
        model.body_quat[bones] = (turn * Rotation.from_matrix(turns)).as_quat(scalar_first=True)
        mujoco.mj_kinematics(model, data)

    def _thumb(self, share: float) -> Array:
        """The turn at its base that leaves the pinch as wide as it should be."""

        def errors(turn: Array) -> Array:
            places, _ = self._joints(share, turn)
            gap = np.linalg.norm(places[_THUMB_TIP] - places[_INDEX_TIP])
            return np.append(0.003 * turn, gap - _SHUT - share * (_WIDE - _SHUT))

        return np.asarray(least_squares(errors, np.zeros(3)).x)

    def _joints(self, share: float, thumb: Array) -> tuple[Array, Array]:
        bends = np.zeros((len(self._rest), 3))
        bends[_FIRSTS[0]] = thumb
        for first, curl in zip(
            _FIRSTS[1:], (1 - share) * _CURLS[0] + share * _CURLS[1], strict=True
        ):
            bends[first + 1 : first + 4, 2] = -np.radians(curl)
        places, turns = self._rest.copy(), Rotation.from_rotvec(bends).as_matrix()
        for joint in range(1, len(places)):
            parent = 0 if joint in _FIRSTS else joint - 1
            places[joint] = places[parent] + turns[parent] @ (
                self._rest[joint] - self._rest[parent]
            )
            turns[joint] = turns[parent] @ turns[joint]
        return places, turns
