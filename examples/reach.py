"""An arm of two links must touch a ball. Run as a script, this films a scripted demonstrator.

usage: python examples/reach.py FOLDER
"""

import sys
from pathlib import Path

import av
import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict
from PIL import Image, ImageDraw

SIZE, FPS, STEPS, LINK, TURN = 64, 20, 50, 0.45, 0.12
# The ground, the arm and the ball.
LOOKS = {"default": ("#203040", "#d0d0d0", "#f0a020"), "filmed": ("#502010", "#90ffb0", "#80c0ff")}


class Reach(gymnasium.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": FPS, "static_camera": True}  # noqa: RUF012
    action_space = Box(-1, 1, (2,), np.float32)
    # The real arm would know its joints. Only the simulator knows where the ball is.
    observation_space = Dict(joints=Box(-3, 3, (2,), float), ball=Box(-1, 1, (2,), float))

    def __init__(self, render_mode=None, look="default"):
        self.render_mode, self.colours = render_mode, LOOKS[look]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.joints = np.array([-2.0, 0.3])
        self.ball = links(self.np_random.uniform((0, 0.8), (1.2, 2)))[-1]
        return self.observe(), {}

    def step(self, action):
        self.joints = np.clip(self.joints + TURN * action, -3, 3)
        touches = np.linalg.norm(links(self.joints)[-1] - self.ball) < 0.12
        return self.observe(), float(touches), False, False, {"is_success": touches}

    def observe(self):
        return {"joints": self.joints.copy(), "ball": self.ball.copy()}

    def render(self):
        ground, arm, ball = self.colours
        picture = Image.new("RGB", (SIZE, SIZE), ground)
        pen = ImageDraw.Draw(picture)
        pen.line((SIZE / 2 * (1 + links(self.joints))).ravel().tolist(), arm, width=3)
        pen.circle((SIZE / 2 * (1 + self.ball)).tolist(), 4, ball)
        return np.array(picture)


gymnasium.register("Reach-v0", Reach, max_episode_steps=STEPS)


def links(joints):
    """The shoulder, the elbow and the tip."""
    angles = np.cumsum(joints)
    return np.cumsum([(0, 0), *LINK * np.stack([np.cos(angles), np.sin(angles)], 1)], 0)


def demonstrate(observation):
    x, y = observation["ball"]
    elbow = 2 * np.arccos(np.hypot(x, y) / (2 * LINK))
    goal = np.array([np.arctan2(y, x) - elbow / 2, elbow])
    return np.clip((goal - observation["joints"]) / TURN, -1, 1)


if __name__ == "__main__":
    folder, env = Path(sys.argv[1]), Reach(look="filmed")
    folder.mkdir(parents=True)
    for seed in range(1000, 1040):
        observation, _ = env.reset(seed=seed)
        with av.open(folder / f"{seed}.mp4", "w") as file:
            stream = file.add_stream("h264", FPS, {"crf": "18"}, width=SIZE, height=SIZE)
            for _ in range(STEPS):
                file.mux(stream.encode(av.VideoFrame.from_ndarray(env.render(), "rgb24")))
                observation, *_ = env.step(demonstrate(observation))
            file.mux(stream.encode())
