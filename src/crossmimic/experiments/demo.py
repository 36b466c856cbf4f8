"""Each route from end to end, in minutes."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from crossmimic.algorithms.eb_laifo.train import imitate
from crossmimic.algorithms.egobridge.train import cotrain
from crossmimic.core.files import StrPath
from crossmimic.core.settings import RunSettings
from crossmimic.envs.registry import make_env
from crossmimic.experiments.cores import free_cores, one_thread_pool
from crossmimic.experiments.filming import film
from crossmimic.experiments.tables import PUSHT, Recording
from crossmimic.tools.record import record, shipped_expert
from crossmimic.training import console, rollout
from crossmimic.training.evaluation import evaluate
from crossmimic.training.folder import require_unused

_ENV, _LOOK = "walker-walk", "full"
# Shorter clips would be so full of getting up that kneeling would pay.
_EPISODES, _CLIP_STEPS = 40, 500
_SETTINGS: Mapping[str, Any] = {
    "steps": 160_000,
    "width": 128,
    "batch": 128,
    "learning_rate": 1e-3,
    "cooldown": 0.25,
    "start_share": 0.2,
    "start_fade_steps": 60_000,
    "eval_episodes": 1,
}
_PUSHT_SETTINGS: Mapping[str, Any] = {"steps": 6000, "eval_every": 1500}
_PUSHT_EPISODES = 20


def video_demo(out: StrPath | None, seed: int = 0) -> Path:
    """Film the walker in one look, learn from the files in another, and return the run."""
    RunSettings.parse({"seed": seed})
    folder = require_unused(out or _free_folder())
    console.say(f"1/2  Filming {_EPISODES} clips of the expert in the {_LOOK!r} look.")
    record(_ENV, folder / "videos", _EPISODES, look=_LOOK, max_steps=_CLIP_STEPS)
    with closing(make_env(_ENV)) as env:
        expert = rollout.score(shipped_expert(_ENV), env, episodes=3, first_seed=0)
    console.say(f"     In whole episodes, the expert's return is {expert.mean:.0f}.")
    console.say("2/2  Learning from those videos alone, in the 'default' look.")
    return imitate(folder / "videos", _ENV, folder / "run", seed=seed, **_SETTINGS)


def cotrain_demo(out: StrPath | None, seed: int = 0) -> dict[Path, dict[str, rollout.Evaluation]]:
    """Learn PushT with and without the circle's episodes. Returns each run's outcome by setting."""
    RunSettings.parse({"seed": seed})
    folder = require_unused(out or _free_folder())
    assert PUSHT.target is not None
    recordings = {
        folder / "data" / f"{each.env}_{each.look}": each for each in (PUSHT.target, *PUSHT.sources)
    }
    with one_thread_pool(min(free_cores(), 2)) as pool:
        console.say("1/2  Recording the triangle on white, and the circle on white and on purple.")
        jobs = [pool.submit(_record, path, each) for path, each in recordings.items()]
        for job in jobs:
            job.result()
        console.say("2/2  Learning for the triangle: from its own episodes, and from all.")
        runs = {
            folder / method: pool.submit(_learn_pusht, folder / method, list(recordings), seed)
            for method in ("egobridge", "target-only")
        }
        return {path: job.result() for path, job in reversed(runs.items())}


def _record(path: Path, recording: Recording) -> None:
    console.share(path.name)
    film(recording, path)
    console.say(f"{recording.episodes} episodes")


def _learn_pusht(run: Path, datasets: list[Path], seed: int) -> dict[str, rollout.Evaluation]:
    target, *source = datasets
    console.share(run.name)
    cotrain(
        target,
        run,
        source=source,
        env=PUSHT.env,
        look="purple",
        method=run.name,
        seed=seed,
        background=False,
        **_PUSHT_SETTINGS,
    )
    return {
        name: evaluate(run, look=setting.look, episodes=_PUSHT_EPISODES)
        for name, setting in PUSHT.settings.items()
    }


def _free_folder() -> Path:
    folder, number = Path("runs/demo"), 1
    while folder.exists():
        number += 1
        folder = Path(f"runs/demo-{number}")
    return folder
