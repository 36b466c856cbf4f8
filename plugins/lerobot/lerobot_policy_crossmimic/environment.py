"""crossmimic's simulators, as --env.type=crossmimic or, for --robot.type=sim, --robot.env.type."""

from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from lerobot.envs import EnvConfig

_ID = "lerobot_policy_crossmimic/Task-v0"


@EnvConfig.register_subclass("crossmimic")
@dataclass
class CrossmimicEnv(EnvConfig):
    task: str = "so101-pick"
    look: str = "default"

    def sim_settings(self) -> dict[str, Any]:
        with Filmed(self.task, self.look) as env:
            body, self.fps = env.metadata.get("body"), env.metadata["render_fps"]
        return {
            "type": "gym",
            "task": self.task,
            "fps": self.fps,
            "semantics": "crossmimic",
            "state_names": body.state_names if body else (),
            "action_names": body.action_names if body else (),
            "kwargs": {"gym_id": _ID, "gym_kwargs": {"task": self.task, "look": self.look}},
        }


class Filmed(gymnasium.Wrapper):
    """It observes what `crossmimic record` stores: the cameras and the proprioception."""

    def __init__(self, task: str, look: str) -> None:
        from crossmimic.envs.scene import make_env

        super().__init__(make_env(task, look))
        self.task_description = self.metadata.get("task", task)
        self._max_episode_steps = self.env.get_wrapper_attr("_max_episode_steps")
        seen, _ = self.reset(seed=0)
        self.observation_space = gymnasium.spaces.Dict({key: _box(seen[key]) for key in seen})

    def reset(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        observation, info = self.env.reset(**options)
        return self._seen(observation), info

    def step(self, action: Any) -> tuple[Any, ...]:
        observation, *rest = self.env.step(action)
        return self._seen(observation), *rest

    def _seen(self, observation: Any) -> dict[str, Any]:
        from crossmimic.envs.simulator import read_proprioception, render, render_wrists

        head = render(self.env)
        cameras = {self.metadata.get("camera", ""): head, **render_wrists(self.env)}
        named = {key.rpartition(".")[2] or "image": each for key, each in cameras.items()}
        pixels = head if [*named] == ["image"] else named
        return {"pixels": pixels, "agent_pos": read_proprioception(self.env, observation)}


def _box(example: Any) -> gymnasium.Space:
    if isinstance(example, dict):
        return gymnasium.spaces.Dict({key: _box(each) for key, each in example.items()})
    bounds = (0, 255) if example.dtype == np.uint8 else (-np.inf, np.inf)
    return gymnasium.spaces.Box(*bounds, example.shape, example.dtype)


gymnasium.register(_ID, lambda **options: Filmed(**options), order_enforce=False)
