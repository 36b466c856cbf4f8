"""Read and set the joints of an environment that MuJoCo simulates."""

import sys
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from crossmimic.core.types import Vector
from crossmimic.envs.scene import Env

# How much deeper than before a placed body may reach into another, as a share of the scene's size.
_MOST_OVERLAP = 0.01


@dataclass(frozen=True)
class Joints:
    """Their values are all the positions, and then all the velocities."""

    model: Any
    data: Any

    @classmethod
    def of(cls, env: Env) -> Self | None:
        """Where it has a `model` and its `data`, as Gymnasium's own do."""
        model, data = (getattr(env.unwrapped, name, None) for name in ("model", "data"))
        mujoco = sys.modules.get("mujoco")
        if not (mujoco and isinstance(model, mujoco.MjModel) and isinstance(data, mujoco.MjData)):
            return None
        # A mocap body would stay behind, and drag the joints back.
        return None if model.nmocap else cls(model, data)

    def read(self) -> Vector:
        return np.concatenate([self.data.qpos, self.data.qvel], dtype=np.float32)

    def place(self, visited: Vector, wanted: Vector) -> None:
        """Go from values that it has had towards `wanted`, as far as limits and contacts allow."""
        allowed = self._set(visited) + _MOST_OVERLAP * self.model.stat.extent
        for share in (1, 0.5, 0.25, 0):
            if self._set(visited + share * (wanted - visited)) <= allowed:
                return

    def _set(self, values: Vector) -> float:
        """Returns the depth of the deepest contact."""
        import mujoco

        model, data = self.model, self.data
        data.qpos[:], data.qvel[:] = np.split(values, [model.nq])
        is_scalar = model.jnt_type >= int(mujoco.mjtJoint.mjJNT_SLIDE)
        limited = is_scalar & model.jnt_limited.astype(bool)
        places = model.jnt_qposadr[limited]
        data.qpos[places] = data.qpos[places].clip(*model.jnt_range[limited].T)
        mujoco.mj_normalizeQuat(model, data.qpos)
        mujoco.mj_forward(model, data)
        return -float(data.contact.dist.min(initial=0))
