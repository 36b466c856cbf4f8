"""docs/how-to/recordings.md, run as it is written."""

import re
import shlex
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import lab
import numpy as np
import pytest

import crossmimic
from crossmimic.data.episode_video import picture_shape

GUIDE = (Path(__file__).parents[1] / "docs/how-to/recordings.md").read_text()


class Robot:
    def __init__(self, folder):
        episode = crossmimic.open_dataset(folder)[0]
        self.seen, self.commands = {key: each[0] for key, each in episode.observations.items()}, []
        self.observe, self.command = lambda: self.seen, self.commands.append

    def is_running(self):
        return len(self.commands) < 100


@contextmanager
def serving(*arguments):
    command = [sys.executable, "-m", "crossmimic", *arguments, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip().rpartition(":")[2]
        finally:
            process.terminate()


@pytest.mark.slow
def test_the_guide_ends_with_a_served_policy(recordings, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(recordings, "data")
    Path("arm.urdf").write_text(lab.URDF.replace("link6", "ee_gripper_link"))
    robot = Robot("data/robot")
    for language, text in re.findall(r"```(\w+)\n(.*?)```", GUIDE, re.DOTALL):
        if language == "toml":
            Path("mapping.toml").write_text(text)
        for line in text.splitlines() if language == "sh" else ():
            _, *arguments = shlex.split(line.partition(" > ")[0])
            if arguments[0] == "cotrain":
                cli(*arguments, "--preset", "smoke", "--steps", 2)
            elif arguments[0] != "serve":
                cli(*arguments)
        if language == "python":
            with serving(*arguments) as port:
                exec(text.replace("8000", port), {"robot": robot})

    assert picture_shape(Path("overlay.mp4")) == (360, 2 * 480)
    planned = crossmimic.load_policy("runs/pick").controller().chunk(robot.seen).actions
    np.testing.assert_allclose(robot.commands[:50], planned[:50], atol=1e-4)
    assert np.shape(robot.commands) == (100, 14)
