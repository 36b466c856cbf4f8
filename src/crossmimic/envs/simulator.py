"""An environment as a learner meets it: repeated actions in [-1, 1], small frames, flat state."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces

from crossmimic.core.commands import Commands
from crossmimic.core.errors import UserError
from crossmimic.core.pictures import fit
from crossmimic.core.types import Frames, Step, Vector
from crossmimic.envs.joints import Joints
from crossmimic.envs.observations import REWARD, read_reward, sensors
from crossmimic.envs.scene import Env


class Simulator:
    """With no `size`, nothing is rendered."""

    def __init__(
        self, env: Env, action_repeat: int, size: int | None, reward: str = REWARD
    ) -> None:
        self.env, self.commands = env, commands_of(env)
        self.action_dim = self.commands.bounds[0].size
        self.state_dim = read_state(env, env.observation_space.sample()).size
        self.decision_rate: float = env.metadata["render_fps"] / action_repeat
        self.joints = Joints.of(env)
        self._action_repeat = action_repeat
        self._size, self._reward = size, reward

    def reset(self, seed: int) -> Step:
        self._observation, _ = self.env.reset(seed=seed)
        return self._seen()

    def step(self, action: Vector) -> Step:
        command = self.commands.command(action)
        return self._repeat(lambda _: command)[0]

    def follow(self, controller: Callable[[Any], Vector]) -> tuple[Step, Vector]:
        """A decision in which `controller` commands each control step, and its mean action."""
        step, commands = self._repeat(controller)
        return step, np.mean([*map(self.commands.action, commands)], 0, np.float32)

    def _repeat(self, controller: Callable[[Any], Vector]) -> tuple[Step, list[Vector]]:
        commands, rewards = [], []
        for _ in range(self._action_repeat):
            commands.append(controller(self._observation))
            self._observation, reward, terminated, truncated, info = self.env.step(commands[-1])
            rewards.append(read_reward(self._reward, reward, info))
            if terminated or truncated:
                break
        return self._seen(sum(rewards), terminated, truncated, len(rewards)), commands

    def _seen(self, *outcome: Any) -> Step:
        step = Step(self._frame(), read_state(self.env, self._observation), *outcome)
        return replace(step, joints=self.joints.read()) if self.joints else step

    def _frame(self) -> Frames | None:
        if not self._size:
            return None
        frame = render(self.env)
        # How an oblong one is framed is for the policy to say.
        return fit(frame, self._size) if frame.shape[0] == frame.shape[1] else frame


def commands_of(env: Env) -> Commands:
    if isinstance(space := env.action_space, spaces.Discrete):
        ones = np.ones(space.n)
        return Commands(action_low=[*-ones], action_high=[*ones], first_choice=int(space.start))
    assert isinstance(space, spaces.Box)
    return Commands(action_low=space.low.tolist(), action_high=space.high.tolist())


def render(env: Env) -> Frames:
    """A copy, since an environment may draw every frame into the same array."""
    frame = np.array(env.render(), order="C")
    if frame.dtype != np.uint8 or frame.ndim != 3 or frame.shape[2] != 3:
        raise UserError(
            f"The environment renders {frame.dtype} {frame.shape}. "
            "Make its render() return uint8 RGB, (height, width, 3)."
        )
    return frame


def picture_aspect(env: Env) -> float:
    """Width over height. It begins an episode to see one."""
    env.reset(seed=0)
    height, width, _ = render(env).shape
    return float(width / height)


def wrist_cameras(env: Env) -> tuple[str, ...]:
    return tuple(env.metadata.get("wrist_cameras", ()))


def render_wrists(env: Env) -> dict[str, Frames]:
    return {key: np.array(env.get_wrapper_attr("render_wrist")(key)) for key in wrist_cameras(env)}


def read_state(env: Env, observation: Any) -> Vector:
    """The observation without its pictures, as one vector."""
    return np.concatenate([np.zeros(0, np.float32), *sensors(env, observation).values()])


def read_proprioception(env: Env, observation: Any) -> Vector:
    """The observation's `agent_pos`. Where it has none, all of the state."""
    if isinstance(env.observation_space, spaces.Dict) and "agent_pos" in observation:
        return np.array(observation["agent_pos"], np.float32).ravel()
    return read_state(env, observation)
