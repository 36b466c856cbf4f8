"""Each route from end to end, in minutes."""

from collections.abc import Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from crossmimic.algorithms.eb_laifo.train import imitate
from crossmimic.algorithms.egobridge.train import cotrain
from crossmimic.core.files import StrPath, read_toml
from crossmimic.core.settings import Checked, RunSettings
from crossmimic.envs.scene import make_env
from crossmimic.experiments.filming import film
from crossmimic.experiments.pool import Pool, free_cores
from crossmimic.experiments.tables import TABLES, CotrainTable, Recording
from crossmimic.tasks.tables import DEMO_FILES
from crossmimic.tools.record import record, shipped_expert
from crossmimic.training import console, rollout
from crossmimic.training.evaluation import evaluate
from crossmimic.training.folder import require_unused

Outcomes = dict[Path, dict[str, rollout.Evaluation]]
"""By run and setting."""


class _VideoDemo(Checked):
    env: str
    shown: str
    videos: int
    overrides: Mapping[str, Any] = {}


class _CotrainDemo(Checked):
    table: str
    """The one whose recordings and settings it takes."""
    settings: tuple[str, ...]
    recording: str
    """What to say of the first step."""
    look: str = "default"
    """That of the learning curve."""
    episodes: int
    overrides: Mapping[str, Any] = {}


def video_demo(out: StrPath | None, seed: int = 0) -> Path:
    """Film an expert in one look, learn from the files in another, and return the run."""
    demo, folder = _VideoDemo.parse(read_toml(DEMO_FILES["video"])), _folder(out, seed)
    console.say(f"1/2  Filming {demo.videos} episodes of the expert in the {demo.shown!r} look.")
    record(demo.env, folder / "videos", demo.videos, look=demo.shown)
    with closing(make_env(demo.env)) as env:
        expert = rollout.score(shipped_expert(demo.env), env, episodes=3, first_seed=0)
    console.say(f"     The expert's return is {expert.mean:.0f}.")
    console.say("2/2  Learning from those videos alone, in the 'default' look.")
    return imitate(folder / "videos", demo.env, folder / "run", seed=seed, **demo.overrides)


def cotrain_demo(out: StrPath | None, seed: int = 0, name: str = "cotrain") -> Outcomes:
    """Learn a task without and with another body's demonstrations."""
    demo, folder = _CotrainDemo.parse(read_toml(DEMO_FILES[name])), _folder(out, seed)
    table, pool = TABLES[demo.table], Pool(min(free_cores(), 2))
    assert isinstance(table, CotrainTable)
    data = {
        folder / "data" / f"{each.env}_{each.embodiment or each.look}": each
        for each in table.recordings(demo.settings[0])
    }
    console.say(f"1/2  {demo.recording}")
    pool.run([partial(_record, path, each) for path, each in data.items()], console.say)
    console.say("2/2  Learning for the robot: from its own episodes, and from all.")
    outcomes: Outcomes = {folder / method: {} for method in ("target-only", "egobridge")}
    jobs = [partial(_learn, demo, table, run, [*data], seed) for run in outcomes]
    pool.run(jobs, outcomes.update)
    return outcomes


def _record(path: Path, recording: Recording) -> str:
    console.share(path.name)
    film(recording, path)
    return f"     {path.name}: {recording.episodes} episodes"


def _learn(
    demo: _CotrainDemo, table: CotrainTable, run: Path, datasets: list[Path], seed: int
) -> Outcomes:
    target, *source = datasets
    console.share(run.name)
    method, own = table.variant(run.name)
    given = {**own, "method": method, "seed": seed, "background": False, **demo.overrides}
    cotrain(target, run, source=source, env=table.env_of(demo.settings[0]), look=demo.look, **given)
    score = partial(evaluate, run, episodes=demo.episodes)
    return {run: {name: score(look=table.settings[name].look) for name in demo.settings}}


def _folder(out: StrPath | None, seed: int) -> Path:
    """A bad folder or seed is refused before anything is recorded."""
    RunSettings.parse({"seed": seed})
    free, number = Path("runs/demo"), 1
    while free.exists():
        number += 1
        free = Path(f"runs/demo-{number}")
    return require_unused(out or free)
