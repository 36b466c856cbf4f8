"""The video route from end to end, in minutes."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from crossmimic.core.files import StrPath
from crossmimic.envs.registry import make_env
from crossmimic.experts.recording import record, shipped_expert
from crossmimic.imitation.settings import resolve
from crossmimic.imitation.training import imitate
from crossmimic.recipes.cores import free_cores
from crossmimic.run import console, rollout
from crossmimic.run.folder import require_unused

_ENV, _LOOK = "walker-walk", "full"
# Many short clips are quick to film, and show more ways of getting up than a few long ones.
_EPISODES, _CLIP_STEPS = 100, 250
_SETTINGS: Mapping[str, Any] = {"steps": 120_000, "eval_episodes": 1}
_MAX_THREADS = 2


def video_demo(out: StrPath | None, seed: int = 0) -> Path:
    """Film the walker in one look, learn from the files in another, and return the run."""
    resolve("eb-laifo", "fast", {"seed": seed})
    folder = require_unused(out or _free_folder())
    console.say(f"1/2  Filming {_EPISODES} clips of the expert in the {_LOOK!r} look.")
    record(_ENV, folder / "videos", _EPISODES, look=_LOOK, max_steps=_CLIP_STEPS)
    with closing(make_env(_ENV)) as env:
        expert = rollout.score(shipped_expert(_ENV), env, episodes=3, first_seed=0)
    console.say(f"     In whole episodes, the expert's return is {expert.mean:.0f}.")
    console.say("2/2  Learning from those videos alone, in the 'default' look.")
    # Threads that share a core wait on each other, which is slower than one thread.
    threads = min(free_cores(), _MAX_THREADS)
    return imitate(folder / "videos", _ENV, folder / "run", seed=seed, threads=threads, **_SETTINGS)


def _free_folder() -> Path:
    folder, number = Path("runs/demo"), 1
    while folder.exists():
        number += 1
        folder = Path(f"runs/demo-{number}")
    return folder
