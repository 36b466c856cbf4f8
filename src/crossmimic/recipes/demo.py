"""The video route from end to end, in minutes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from crossmimic.core.files import StrPath
from crossmimic.experts.recording import record
from crossmimic.imitation.settings import resolve
from crossmimic.imitation.training import imitate
from crossmimic.run import console
from crossmimic.run.folder import require_unused

_ENV, _LOOK, _EPISODES = "walker-walk", "full", 30
_SETTINGS: Mapping[str, Any] = {"steps": 80_000}


def video_demo(out: StrPath | None, seed: int = 0) -> Path:
    """Film the walker in one look, learn from the files in another, and return the run."""
    resolve("eb-laifo", "fast", {"seed": seed})
    folder = require_unused(out or _free_folder())
    console.say(f"1/2  Filming {_EPISODES} episodes of the expert in the {_LOOK!r} look.")
    scores = record(_ENV, folder / "videos", _EPISODES, look=_LOOK)
    console.say(f"     The expert's return is {sum(scores) / len(scores):.0f}.")
    console.say("2/2  Learning from those videos alone, in the 'default' look.")
    return imitate(folder / "videos", _ENV, folder / "run", seed=seed, **_SETTINGS)


def _free_folder() -> Path:
    folder, number = Path("runs/demo"), 1
    while folder.exists():
        number += 1
        folder = Path(f"runs/demo-{number}")
    return folder
