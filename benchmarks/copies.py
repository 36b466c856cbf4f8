"""Large datasets that take little time and disk to make."""

import json
import sys
from pathlib import Path

import numpy as np

from crossmimic.data.video import write_video

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import lab

FPS, CAMERA = 30, "top"


def picture(height, width):
    cells = np.random.default_rng(0).integers(256, size=(height // 8, width // 8, 3))
    return np.uint8(cells).repeat(8, 0).repeat(8, 1)


def film(file, still, steps):
    write_video(file, (np.roll(still, step, 1) for step in range(steps)), FPS)
    return file


def lerobot(path, episodes, steps, still):
    """An arm reaches for random goals, and every episode has the same video."""

    def columns(index):
        goal = lab.READY + np.random.default_rng(index).uniform(-1, 1, len(lab.READY))
        joints = np.linspace(lab.READY, goal, steps + 1)
        return {"observation.state": joints[:-1], "action": joints[1:]}

    lab.write_lerobot_v2(path, columns, (), episodes, dict.fromkeys(columns(0), lab.JOINTS))
    info = json.loads((path / "meta/info.json").read_bytes())
    info["features"][CAMERA] = {"dtype": "video", "shape": still.shape}
    (path / "meta/info.json").write_text(json.dumps(info))
    video = film(path / "videos/chunk-000" / CAMERA / "episode_000000.mp4", still, steps)
    for index in range(1, episodes):
        video.with_stem(f"episode_{index:06}").hardlink_to(video)
    return path
