"""Will these videos work? Set their events beside the simulator's, before any training."""

import itertools
import tempfile
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from crossmimic.algorithms.eb_laifo.adaptation import adapt
from crossmimic.algorithms.eb_laifo.advice import advise, speed
from crossmimic.algorithms.eb_laifo.config import resolve
from crossmimic.algorithms.eb_laifo.resemblance import match, measure
from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath, require_new_file
from crossmimic.core.pictures import fit
from crossmimic.data.footage import Footage
from crossmimic.data.framing import Picture
from crossmimic.data.video import write_video
from crossmimic.data.video_files import open_videos
from crossmimic.envs.registry import find_task
from crossmimic.envs.scene import Scene
from crossmimic.report.pictures import beside_events, enlarged
from crossmimic.tools.record import demonstrator
from crossmimic.training import rollout

# Of each side: this many clips, of this many decisions.
_CLIPS, _DECISIONS = 4, 150
# Random episodes differ far more from one another.
_RANDOM_CLIPS = 10
_LEAST_DECISIONS = 6


def compare(
    path: StrPath,
    env: str,
    *,
    env_kwargs: Mapping[str, Any] = {},
    look: str = "default",
    expert: StrPath | None = None,
    out: StrPath | None = None,
    **overrides: Any,
) -> tuple[dict[str, str | float | None], list[str]]:
    """Figures by name, and warnings. Writes both sides and their events to the video `out`."""
    settings, files = resolve("eb-laifo", "fast", overrides), open_videos(path).files
    file = require_new_file(out, ".mp4") if out else None
    expert = expert or (None if find_task(env).expert else "random")
    with closing(Scene(env, look, settings.size, env_kwargs).make()) as scene:
        adapted = adapt(scene, files, "eb-laifo", "fast", overrides)
        settings, footage, rate = adapted.settings, adapted.footage, adapted.simulator.decision_rate
        policy, repeat = demonstrator(env, scene, expert), settings.action_repeat
        shown = _clips(footage, rate)
        own = [
            rollout.play(
                policy,
                scene,
                seed,
                film_size=settings.size,
                square=False,
                steps=_DECISIONS * repeat,
            )
            for seed in range(_RANDOM_CLIPS if expert == "random" else _CLIPS)
        ]
    played = [
        [fit(frame, settings.size, whole=footage.sees_whole) for frame in clip]
        for each in own
        if len(clip := each.frames[::repeat]) >= _LEAST_DECISIONS
    ]
    if not played:
        raise UserError(f"Episodes of {env} end too soon to compare. Give a better --expert.")

    videos, simulator = measure(shown, settings), measure(played, settings)
    laid = match(videos, simulator, skilled=expert != "random")
    sides = (beside_events(clips[0], settings) for clips in (shown, played))
    file = file or Path(tempfile.mkdtemp(prefix="crossmimic-")) / "comparison.mp4"
    write_video(file, (enlarged(np.hstack(pair)) for pair in zip(*sides, strict=False)), rate)
    figures: dict[str, str | float | None] = {
        "against": f"{env}, with {'random actions' if expert == 'random' else 'an expert'}",
        "settings": str(adapted),
        "likeness": round(laid.unmoved, 2),
        "scale": round(laid.scale, 2),
        "speed": round(speed(videos, simulator), 2),
        "shown_in": str(file),
    }
    return figures, advise(videos, simulator, laid)


def _clips(footage: Footage, rate: float) -> list[list[Picture]]:
    """From files all through the folder. One that fails is passed over, unless all do."""
    clips: list[list[Picture]] = []
    files, failure = footage.files, None
    for file in files[:: max(len(files) // _CLIPS, 1)][:_CLIPS]:
        try:
            stretches = ([*itertools.islice(each, _DECISIONS)] for each in footage.stretches(file))
            clips += itertools.islice((s for s in stretches if len(s) >= _LEAST_DECISIONS), 1)
        except UserError as error:
            failure = error
    if not clips:
        raise failure or UserError(
            f"The videos are too short to compare: that needs {_LEAST_DECISIONS / rate:.2g} s. "
            "Film longer, or check --trim and --speed."
        )
    return clips
