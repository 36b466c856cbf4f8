"""A task of your own: steer a dot to a ring. Once this package is installed:

crossmimic record --env dot --episodes 50 --out dots
crossmimic cotrain --target dots --env dot --out runs/dot
"""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict
from PIL import Image, ImageDraw

from crossmimic import Body, Task, UserError

FLOORS = {"default": "#203040", "red": "#602010"}
SPEED = 0.1


class DotEnv(gymnasium.Env):
    metadata = {  # noqa: RUF012
        "render_modes": ["rgb_array"],
        "render_fps": 10,
        "body": Body("dot", action_names=("x", "y"), state_names=("x", "y")),
    }
    action_space = Box(0, 1, (2,), np.float32)
    # A learned policy reads the picture and `agent_pos`. The expert reads all of this.
    observation_space = Dict(agent_pos=Box(0, 1, (2,), float), ring=Box(0, 1, (2,), float))

    def __init__(self, task, look, size, render_mode):
        if look not in FLOORS:
            raise UserError(f"{task} has no look {look!r}. Choose from: {', '.join(FLOORS)}.")
        self.floor, self.size, self.render_mode = FLOORS[look], size, render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.dot, self.ring = self.np_random.uniform(0.1, 0.9, (2, 2))
        return {"agent_pos": self.dot, "ring": self.ring}, {}

    def step(self, action):
        self.dot = self.dot + np.clip(action - self.dot, -SPEED, SPEED)
        inside = np.linalg.norm(self.ring - self.dot) < 0.05
        observation = {"agent_pos": self.dot, "ring": self.ring}
        return observation, float(inside), False, False, {"is_success": inside}

    def render(self):
        picture = Image.new("RGB", (self.size, self.size), self.floor)
        pen = ImageDraw.Draw(picture)
        pen.circle((self.size * self.ring).tolist(), self.size / 10, outline="orange")
        pen.circle((self.size * self.dot).tolist(), self.size / 16, fill="white")
        return np.array(picture)


class DotExpert:
    """Its state is the observation's entries in a row, in the order of their names."""

    observes, state_dim, action_dim = "state", 4, 2

    def reset(self):
        pass

    def act(self, state):
        dot, ring = state[:2], state[2:]
        return dot + np.clip(ring - dot, -SPEED, SPEED)


TASK = Task(DotEnv, max_steps=20, expert=lambda _name: DotExpert(), format="lerobot")
