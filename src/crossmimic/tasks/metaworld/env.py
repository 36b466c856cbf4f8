"""Meta-World's own physics, actions and success, behind one camera of ours."""

import itertools
import warnings
from pathlib import Path
from typing import Any

import gymnasium
import mujoco
import numpy as np
from gymnasium.spaces import Box, Dict

from crossmimic.core.errors import UserError, unknown_name
from crossmimic.core.types import Body, Vector
from crossmimic.envs.demonstrators import OBSERVATION
from crossmimic.envs.renderer import Renderer
from crossmimic.tasks.hand.stage import CORNER, Array, Stage, View, hide, within

Observation = dict[str, Array]

_VIEW = View(lookat=(0, 0.69, 0.13), distance=1.1, azimuth=15, elevation=-45, fovy=36)
# Success comes well short of a goal, and a demonstration should go all the way.
_FINISHING_STEPS = 12
# Some tasks draw until the object and its goal are well apart, which a corner may never allow.
_DRAWS_TO_DOUBLE = 200
_BODIES = {"default": "sawyer", "handheld": "handheld-gripper"}


class MetaWorldEnv(gymnasium.Env[Observation, Vector]):
    """A learned policy reads the camera and `agent_pos`. The first success earns 1.

    In the `corner`, all that a task draws at random comes from the low end of its range.
    The look `handheld` stands for another body: an orange gripper, whose arm is not drawn.
    """

    def __init__(
        self, task: str, look: str, size: int, render_mode: str | None, corner: bool = False
    ) -> None:
        if look not in _BODIES:
            raise unknown_name("look", look, _BODIES)
        self.metadata = {
            "render_modes": ["rgb_array"],
            "render_fps": 80,
            "task": task,
            "static_camera": True,
            "camera": "observation.images.front",
            "body": Body(_BODIES[look], ("dx", "dy", "dz", "gripper"), ("x", "y", "z", "gripper")),
        }
        self._env = env = _package().ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE[
            f"{_own_name(task)}-goal-observable"
        ](seed=0)
        env._get_state_rand_vec = self._draw
        if look == "handheld":
            _keep_only_gripper(env.model)
        self._corner, self._size, self.render_mode = corner, size, render_mode
        self._renderer: Renderer | None = None
        self.action_space = Box(-1, 1, (4,), np.float32)
        self.observation_space: Any = Dict(
            agent_pos=Box(-9, 9, (4,), np.float64), state=Box(-9, 9, (39,), np.float64)
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self._draws, self._since_success = itertools.count(), 0
        state, _ = self._env.reset()
        # Until its first step, Meta-World draws some objects and goals where they were before.
        mujoco.mj_forward(self._env.model, self._env.data)
        for site in self._env._target_site_config:
            self._env._set_pos_site(*site)
        return _observed(state), {}

    def step(self, action: Vector) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        env = self._env
        state, _, _, truncated, info = env.step(np.clip(action, -1, 1))
        for site in env._target_site_config:
            env._set_pos_site(*site)
        self._since_success += bool(self._since_success or info["success"])
        reward, done = float(self._since_success == 1), self._since_success > _FINISHING_STEPS
        return _observed(state), reward, done, truncated, {"is_success": self._since_success > 0}

    def render(self) -> Any:
        if self._renderer is None:
            self._renderer = Renderer(self._env.model, self._size)
            self._camera = _VIEW.camera(self._env.model)
        return self._renderer.render(self._env.data, self._camera)

    def close(self) -> None:
        if self._renderer is not None:
            self._renderer.close()
            self._renderer = None

    @property
    def stage(self) -> Stage:
        env = self._env
        return Stage(
            mujoco.MjSpec.from_file(env.model_name),
            env.data,
            _VIEW,
            arm="right_l0",
            # A hand takes hold a little above where the claws end.
            pinch=lambda: env.tcp_center + np.array([0, 0, 0.015]),
            opening=lambda: np.linalg.norm(
                env.get_body_com("leftpad") - env.get_body_com("rightpad")
            ),
            wobble=np.array([0.12, 0.12, 0.12, 0]),
        )

    def _draw(self) -> Array:
        space = self._env._random_reset_space
        share = CORNER * (1 + next(self._draws) / _DRAWS_TO_DOUBLE) if self._corner else 1
        return np.asarray(
            space.low
            + min(share, 1) * (space.high - space.low) * self.np_random.random(space.shape)
        )


class ScriptedExpert:
    """Meta-World's own."""

    observes, action_dim, state_dim = OBSERVATION, 4, 0

    def __init__(self, name: str) -> None:
        _package()
        from metaworld.policies import ENV_POLICY_MAP

        script: Any = ENV_POLICY_MAP[_own_name(name)]
        self._policy = script()

    def reset(self) -> None:
        """It has no memory."""

    def act(self, observation: Observation) -> Vector:
        with warnings.catch_warnings(action="ignore"):  # That the action will be clipped.
            action = self._policy.get_action(observation["state"].copy())
        return np.asarray(action.clip(-1, 1), np.float32)

    def save(self, path: Path) -> None:
        raise TypeError("A script has no weights.")


def _package() -> Any:
    try:
        import metaworld
    except ImportError as error:
        raise UserError(
            "Meta-World is not installed. It asks for an old MuJoCo that it does not need, so run "
            "`pip install --no-deps metaworld==3.1.2`."
        ) from error
    return metaworld


def _keep_only_gripper(model: Any) -> None:
    hide(model, within(model, "right_l0") & ~within(model, "right_hand"))
    model.geom_rgba[within(model, "right_hand")[model.geom_bodyid]] = 1, 0.5, 0, 1


def _own_name(task: str) -> str:
    return f"{task.removeprefix('metaworld-')}-v3"


def _observed(state: Array) -> Observation:
    return {"agent_pos": state[:4].copy(), "state": state}
