"""The settings that follow from measuring the simulator and the videos, and never from a name."""

import itertools
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy import ndimage

from crossmimic.algorithms.eb_laifo.config import ImitationSettings, resolve
from crossmimic.algorithms.eb_laifo.priors import film_at_random
from crossmimic.core.errors import UserError
from crossmimic.core.online_settings import Framing
from crossmimic.core.types import Frames
from crossmimic.data import video
from crossmimic.data.event_files import is_event_file
from crossmimic.data.footage import Footage
from crossmimic.envs.scene import Env
from crossmimic.envs.simulator import Simulator, picture_aspect
from crossmimic.ops.event_camera import log_brightness

Changes = dict[str, Any]

_DECISION_RATE, _MOST_REPEAT = 20, 4
# In control steps, so they stretch with the action repeat.
_SCHEDULE = (
    *("steps", "eval_every", "random_steps", "update_from", "noise_steps", "replay_steps"),
    *("short_episodes_until", "short_episode_steps", "start_fade_steps"),
)
_MANY_ACTIONS = 20
_WITH_MANY_ACTIONS: Mapping[str, Any] = {
    # Such a body is slow to simulate, so it has fewer steps, and more but lighter updates.
    "steps": 130_000,
    "short_episodes_until": 90_000,
    "noise_steps": 30_000,
    "update_every": 1,
    "learning_rate": 5e-4,
    "target_rate": 0.02,
    "cooldown": 0.2,
    "expert_batch": 8,
    # Noise on every joint at once cancels out, unless it is gentle and lasts.
    "noise_start": 0.6,
    "noise_end": 0.15,
    "noise_memory": 0.5,
    # Only the teacher is exact enough to find a grasp, so it plays more, and waits for no policy.
    "teacher_share": 0.6,
    "teacher_noise": 0,
    "student_weight": 0,
}
# A hand before a static camera works towards a goal that it never meets by chance.
_WITH_RARE_SUCCESS: Mapping[str, Any] = {
    "progress_share": 0.9,
    "best_share": 0.25,
    "task_knee": 0.02,
    "discount": 0.95,
    "short_episode_steps": 50,
    # Progress ignores the events' signs, so `motion` would only add the videos' noise.
    "perception": "events",
    "swap_background": False,
}
# The camera follows a body that comes to rest.
_WITH_HELD_POSE: Mapping[str, Any] = {
    # Without edges, its pose would look like any other, such as lying on the floor.
    "event_shift": 1,
    # Balance pays only once it is found, and no gait leads there by degrees.
    "restart_share": 0.5,
}
_CLIPS, _FRAMES, _FRAMES_TO_SETTLE = 4, 40, 250
_STILL_SHARE, _RESTING_SHARE = 0.8, 0.01
# A threshold this many times the noise leaves few false events. Noise that only the videos have
# needs more, since the encoder never learns to ignore it.
_OVER_SHARED_NOISE, _OVER_VIDEO_NOISE = 2.25, 3
_MEDIAN_DEVIATION = 0.6745
"""Of a standard normal."""
_CLEAR_POLARITY = 0.2


@dataclass(frozen=True)
class Adapted:
    settings: ImitationSettings
    simulator: Simulator
    footage: Footage

    def __str__(self) -> str:
        settings = self.settings
        shown = "action_repeat", "steps", "perception", "event_threshold", "event_shift"
        rewards = (name for name in ("progress_share", "task_weight") if getattr(settings, name))
        return " ".join(
            f"--{name.replace('_', '-')} {getattr(settings, name)}" for name in (*shown, *rewards)
        )


def adapt(
    env: Env, files: Sequence[Path], method: str, preset: str, overrides: Mapping[str, Any]
) -> Adapted:
    """What is measured changes the preset `fast`, and gives way to the method and the flags."""

    def changed(measured: Changes) -> ImitationSettings:
        # The other presets take only the shift.
        taken = {key: measured[key] for key in measured if preset == "fast" or key == "event_shift"}
        return resolve(method, preset, overrides, env.metadata, taken)

    measured = {"action_repeat": action_repeat(env.metadata["render_fps"], files[0], changed({}))}
    settings = changed(measured)
    simulator = Simulator(env, settings.action_repeat, settings.size, settings.task_reward)
    aspect = picture_aspect(env) if overrides.get("sees_whole", True) else 1
    footage = Footage(files, simulator.decision_rate, settings.size, settings, aspect)
    framed = {"sees_whole": footage.sees_whole}
    seen = sight(simulator, footage, settings.model_copy(update=framed))
    learning = for_body(simulator, static_camera="swap_background" in seen)
    measured |= seen | learning | schedule(learning, settings.action_repeat)
    return Adapted(changed(measured).model_copy(update=framed), simulator, footage)


def action_repeat(rate: float, file: Path, framing: Framing) -> int:
    """Decide about 20 times a second, but no more often than the video has frames."""
    repeat = min(max(round(rate / _DECISION_RATE), 1), _MOST_REPEAT)
    if is_event_file(file) or len(times := video.packet_times(file)) < 2:
        return repeat
    steps_a_frame = float(np.median(np.diff(times))) * rate / framing.speed
    # Containers round timestamps.
    return min(max(repeat, math.ceil(steps_a_frame - 0.1)), 100)


def for_body(simulator: Simulator, *, static_camera: bool) -> Changes:
    if simulator.action_dim <= _MANY_ACTIONS or simulator.commands.first_choice is not None:
        return {}
    return {**_WITH_MANY_ACTIONS, **(_WITH_RARE_SUCCESS if static_camera else {})}


def schedule(changes: Changes, repeat: int) -> Changes:
    """That of the preset with these changes, in as many decisions."""
    usual = resolve("eb-laifo", "fast", changes)
    return {name: getattr(usual, name) * repeat // usual.action_repeat for name in _SCHEDULE}


def sight(simulator: Simulator, footage: Footage, settings: ImitationSettings) -> Changes:
    """How to make events that are alike on both sides."""
    longer = _clips(footage)
    shown = [clip[:_FRAMES] for clip in longer]
    own = [
        np.stack([*itertools.islice(film_at_random(simulator, seed, settings), _FRAMES)])
        for seed in range(_CLIPS)
    ]
    noise = max(
        _OVER_SHARED_NOISE * settings.event_noise, _OVER_VIDEO_NOISE * noise_of(shown, settings)
    )
    changes: Changes = {"event_threshold": round(max(settings.event_threshold, noise), 2)}
    if not shown:
        # An event camera has no frames to shift, or to measure contrast in.
        return changes
    if simulator.env.metadata.get("static_camera", is_static(own)):
        changes |= {"event_shift": 1, "swap_background": True}
    elif is_at_rest(longer, changes["event_threshold"], settings.event_log_offset):
        changes |= _WITH_HELD_POSE
    if polarity(shown) * polarity(own) < -(_CLEAR_POLARITY**2):
        changes["perception"] = "motion"
    return changes


def is_static(clips: Sequence[Frames]) -> bool:
    """A simulator draws a still background the same to the last bit."""
    frames = np.concatenate(clips)
    unchanged = (frames == np.median(frames, 0)).all(-1).mean((1, 2))
    return bool(np.median(unchanged) >= _STILL_SHARE)


def is_at_rest(clips: Sequence[Frames], threshold: float, log_offset: float) -> bool:
    """Whether most frames fire next to no events."""
    changes = np.concatenate([np.diff(_logs(clip, log_offset), axis=0) for clip in clips])
    return bool(np.median((np.abs(changes) >= threshold).mean((1, 2))) < _RESTING_SHARE)


def noise_of(clips: Sequence[Frames], settings: ImitationSettings) -> float:
    """The standard deviation of the change of log brightness where nothing moves."""
    if not clips:
        return 0
    logs = (_logs(clip, settings.event_log_offset) for clip in clips)
    changes = np.concatenate([np.diff(each, axis=0) for each in logs])
    # Flicker and smooth motion cancel across two by two pixels. Noise doubles.
    roughness = np.median(np.abs(np.diff(np.diff(changes, axis=1), axis=2)), 0) / 2
    # Moving edges may fill most of the picture, so its quieter parts decide.
    return float(np.quantile(roughness, 0.25) / _MEDIAN_DEVIATION)


def polarity(clips: Sequence[Frames]) -> float:
    """1 if what moves is brighter than its surroundings, and -1 if it is darker."""
    total = size = 0.0
    for clip in clips:
        logs = _logs(clip, 0.1)
        # A body is thin, so it stands out from a blur by more than its surroundings do.
        # That is along the rows only, or a strip of floor would pass for the body.
        detail = (logs - ndimage.gaussian_filter1d(logs, logs.shape[1] / 4, axis=2))[1:]
        cubes = detail**3 * np.abs(np.diff(logs, axis=0))
        total, size = total + cubes.sum(), size + np.abs(cubes).sum()
    return float(total / size) if size else 0


def _logs(clip: Frames, offset: float) -> Any:
    return log_brightness(torch.from_numpy(clip), offset).numpy()


def _clips(footage: Footage) -> list[Frames]:
    """None if any file is an event camera's. A bad file raises when it is read for good."""
    files, clips = footage.files, []
    for file in () if any(map(is_event_file, files)) else files[:: -(-len(files) // _CLIPS)]:
        with suppress(UserError):
            clips.append([*itertools.islice(footage.read(file), _FRAMES_TO_SETTLE)])
    return [np.stack(clip) for clip in clips if len(clip) > 1]
