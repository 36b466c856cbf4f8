"""A user's own environment: a square that must slide to the middle of the picture."""

import gymnasium
import numpy as np

SIZE, FPS, STEPS = 32, 10, 24
LOOKS = {"default": ((20, 30, 60), (230, 200, 90)), "other": ((90, 20, 20), (150, 255, 240))}


class Slide(gymnasium.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": FPS}  # noqa: RUF012
    action_space = gymnasium.spaces.Box(-2, 2, (2,), np.float32)

    def __init__(self, render_mode=None, look="default", reward_sign=1, state=True, wall=None):
        """`wall` is how an episode ends at the border: not at all, terminated or truncated."""
        self.render_mode, self.colours = render_mode, LOOKS[look]
        self.reward_sign, self.has_state, self.wall = reward_sign, state, wall
        self.observation_space = (
            gymnasium.spaces.Box(-1, 1, (2,), np.float32)
            if state
            else gymnasium.spaces.Box(0, 255, (SIZE, SIZE, 3), np.uint8)
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.np_random.uniform(-1, 1, 2)
        return self.observation(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.position = np.clip(self.position + 0.1 * self.move(action), -1, 1)
        distance = np.linalg.norm(self.position)
        wall = self.wall if np.abs(self.position).max() == 1 else None
        reward = self.reward_sign * max(1 - distance, 0)
        info = {"is_success": distance < 0.3}
        return self.observation(), reward, wall == "terminated", wall == "truncated", info

    def move(self, action):
        return action

    def observation(self):
        return self.position.astype(np.float32) if self.has_state else self.render()

    def render(self):
        frame = np.full((SIZE, SIZE, 3), self.colours[0], np.uint8)
        row, column = np.round(12 + 11 * self.position).astype(int)
        frame[row : row + 8, column : column + 8] = self.colours[1]
        return frame


class FloatFrames(Slide):
    def render(self):
        return super().render() / 255


class Brief(Slide):
    def step(self, action):
        observation, reward, _, _, info = super().step(action)
        return observation, reward, self.np_random.random() < 0.5, False, info


class Keys(Slide):
    """Up, down, left, right or nothing, numbered from 1."""

    action_space = gymnasium.spaces.Discrete(5, start=1)
    moves = np.float32([[-2, 0], [2, 0], [0, -2], [0, 2], [0, 0]])

    def move(self, action):
        return self.moves[action - 1]


def press(position):
    """The expert of Keys, as a user would write it."""
    return 1 + np.linalg.norm(position + 0.1 * Keys.moves, axis=1).argmin()


gymnasium.register("SlideKeys-v0", Keys, max_episode_steps=STEPS)
gymnasium.register("SlideBrief-v0", Brief)
gymnasium.register("SlideFloat-v0", FloatFrames, disable_env_checker=True)


class ScriptedExpert:
    observes = "state"
    action_dim = state_dim = 2

    def reset(self):
        pass

    def act(self, position):
        return np.clip(-5 * position, -2, 2)


for name, options in {
    "Slide": {},
    "SlideOpposite": {"reward_sign": -1},
    "SlidePixels": {"state": False},
    "SlidePixelsOpposite": {"state": False, "reward_sign": -1},
    "SlideTerminated": {"wall": "terminated"},
    "SlideTruncated": {"wall": "truncated"},
}.items():
    gymnasium.register(f"{name}-v0", Slide, max_episode_steps=STEPS, kwargs=options)
