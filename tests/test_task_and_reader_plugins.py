"""The examples of a task and a reader, installed as another package is."""

import importlib
import tomllib
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import crossmimic
from crossmimic.data.formats import READERS
from crossmimic.envs.registry import TASKS, register_tasks
from crossmimic.envs.scene import make_env
from crossmimic.tools.record import record

EXAMPLES = Path(__file__).parents[1] / "examples" / "plugins"
PROJECT = tomllib.loads((EXAMPLES / "pyproject.toml").read_text())["project"]


@pytest.fixture
def install(tmp_path, monkeypatch):
    def forget():
        for registry in (TASKS, READERS):
            vars(registry).pop("_entries", None)

    def install(groups=PROJECT["entry-points"]):
        info = tmp_path / "site" / "examples-1.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text("Name: examples\nVersion: 1\n")
        lines = [
            f"[{group}]\n{name} = {path}\n"
            for group, entries in groups.items()
            for name, path in entries.items()
        ]
        (info / "entry_points.txt").write_text("".join(lines))
        monkeypatch.syspath_prepend(info.parent)
        monkeypatch.syspath_prepend(EXAMPLES)
        forget()
        if "dot" in TASKS:
            with pytest.warns(UserWarning, match="Overriding"):
                register_tasks()

    yield install
    gymnasium.registry.pop("crossmimic/dot-v0", None)
    forget()


def test_every_entry_point_of_the_examples_exists(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    paths = [path for group in PROJECT["entry-points"].values() for path in group.values()]
    assert {path.split(":")[0] for path in paths} == {file.stem for file in EXAMPLES.glob("*.py")}
    for module, name in (path.split(":") for path in paths):
        assert hasattr(importlib.import_module(module), name)


def test_a_task_is_recorded_learned_and_scored(install, inspected, tmp_path):
    install()
    # The dot needs at most 8 of its 20 steps to get there.
    assert min(record("dot", tmp_path / "dots", 3, look="red")) > 12
    assert inspected(tmp_path / "dots")["episodes"] == 3
    episode = crossmimic.open_dataset(tmp_path / "dots")[0]
    assert episode.observations["observation.image"].shape == (20, 64, 64, 3)
    assert episode.action_names == ("x", "y")

    run = crossmimic.cotrain(tmp_path / "dots", tmp_path / "run", env="dot", preset="smoke")
    assert crossmimic.evaluate(run, episodes=2).episodes == 2
    with pytest.raises(crossmimic.UserError, match=r"^dot has no look 'blue'"):
        make_env("dot", "blue")


def test_a_reader_is_inspected_and_learned_from(install, inspected, tmp_path):
    install()
    (folder := tmp_path / "logs").mkdir()
    random = np.random.default_rng(0)
    for index in range(3):
        joints = random.normal(0, 0.05, (31, 2)).cumsum(0)
        frames = random.integers(256, size=(30, 32, 48, 3), dtype=np.uint8)
        np.savez(folder / f"{index}.npz", frames=frames, joints=joints[:-1], commands=joints[1:])

    assert inspected(folder)["format"] == "npz"
    last = crossmimic.open_dataset(folder)[2]
    np.testing.assert_array_equal(last.observations["frames"], frames)
    np.testing.assert_allclose(last.actions, joints[1:], rtol=1e-6)
    policy = crossmimic.load_policy(crossmimic.cotrain(folder, tmp_path / "run", preset="smoke"))
    assert (policy.action_dim, policy.state_dim) == (2, 2)


def test_a_package_cannot_replace_a_built_in_task(install):
    install({"crossmimic.tasks": {"pusht": "task:TASK"}})
    assert make_env("pusht").action_space.high.tolist() == [512, 512]


def test_a_reader_that_does_not_import_is_named(install, tmp_path):
    install({"crossmimic.readers": {"lost": "no_such_module:READER"}})
    with pytest.raises(crossmimic.UserError, match="reader lost from no_such_module:READER"):
        crossmimic.open_dataset(tmp_path)
