"""A retargeting as datasets, in the robot's own columns and units, with waypoints."""

import hashlib
import itertools
import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from crossmimic.algorithms.egobridge.data.demonstrations import RETARGETED, Demonstrations
from crossmimic.algorithms.egobridge.from_hands.arm import Array
from crossmimic.algorithms.egobridge.from_hands.matching import Match
from crossmimic.algorithms.egobridge.from_hands.pictures import interpolated
from crossmimic.algorithms.egobridge.from_hands.retargeting import Retargeting
from crossmimic.core.columns import WAYPOINT_COLUMN
from crossmimic.core.types import unnamed
from crossmimic.data.dataset import Stored, file_version
from crossmimic.models.waypoints import WAYPOINTS

_EPISODES, _MOST_REPLAYS = 280, 5
# Each replay's scene is lit anew, by this spread of its gamma and of each colour's gain.
_RELIT = 0.2, 0.04, 0.04, 0.04
_COLUMNS = {WAYPOINT_COLUMN: unnamed(2 * WAYPOINTS)}


def made_episodes(hands: Retargeting) -> Demonstrations:
    """Every seed of a run gets the same."""
    robot, random = hands.robot, np.random.default_rng(0)
    replays = min(math.ceil(_EPISODES / len(hands.matches)), _MOST_REPLAYS)
    models = itertools.cycle(range(len(hands.episodes)))
    dataset = replace(
        robot.dataset,
        path=hands.path,
        format=RETARGETED,
        stored=[
            _made(hands, it, next(models), random) for it in hands.matches for _ in range(replays)
        ],
        cameras={robot.cameras[0]: hands.camera.size[::-1]},
        columns={**robot.dataset.columns, **_COLUMNS},
        timestamp_fps=None,
        channels_reversed=False,
    )
    return Demonstrations(dataset, robot.entry, robot.cameras[:1])


def with_waypoints(
    robot: Demonstrations, hands: Mapping[str | None, Retargeting]
) -> Demonstrations:
    """The robot's own episodes teach them too, on its real pictures. `hands` are by task."""
    dataset, stored = robot.dataset, []
    for index, each in enumerate(dataset.stored):
        state, _ = dataset.vectors(index, numbers := dataset.numbers(index))
        waypoints = np.full((len(state), 2 * WAYPOINTS), np.nan)
        if own := hands.get(dataset.tasks(index)[0], hands.get(None)):
            places, _ = own.arm.poses(state)
            waypoints = _waypoints(own, places, own.moments.steps_of(places, own.arm.grips(state)))
        stored.append(replace(each, numbers=partial(dict, numbers, **{WAYPOINT_COLUMN: waypoints})))
    columns = {**dataset.columns, **_COLUMNS}
    return replace(robot, dataset=replace(dataset, stored=stored, columns=columns))


def _made(hands: Retargeting, match: Match, model: int, random: np.random.Generator) -> Stored:
    dataset, camera, episode = hands.robot.dataset, hands.robot.cameras[0], hands.episodes[model]
    replay, light = hands.replay(match, model, random), np.exp(random.normal(0, _RELIT)).tolist()
    numbers = {key: each[replay.steps] for key, each in episode.numbers.items()}
    for keys, vectors in ((dataset.state, replay.state), (dataset.action, replay.actions)):
        ends = np.cumsum([len(dataset.columns[key]) for key in keys or ()])
        numbers |= dict(zip(keys or (), np.split(vectors, ends[:-1], 1), strict=True))
    steps = np.searchsorted(replay.rows, hands.moments.steps[model])
    numbers[WAYPOINT_COLUMN] = _waypoints(hands, replay.path, steps)
    tasks = dataset.tasks(episode.index)
    origin = (
        file_version(match.attempt.file),
        dataset.fingerprint(episode.index, camera),
        hashlib.sha256(replay.places.tobytes()).hexdigest(),
    )
    return Stored(
        str(match.attempt),
        len(replay.rows),
        numbers=lambda: numbers,
        frames=lambda _: hands.frames(match, model, replay, light),
        cameras=[camera],
        tasks=lambda: [tasks[step] for step in replay.steps],
        # A gap keeps a chunk from running on into the next stretch.
        timestamps=lambda: np.arange(len(replay.rows)) / dataset.fps + replay.stretch,
        origin=lambda _: origin,
    )


def _waypoints(hands: Retargeting, path: Array, steps: Array) -> Array:
    """From the first contact to the end, by each moment's step. A passed one may not show."""
    rows = interpolated(steps, np.linspace(hands.contact.moment, len(steps) - 1, WAYPOINTS))
    pixels = hands.camera.project(interpolated(path, rows)) / hands.camera.size
    is_ahead = np.arange(len(path))[:, None] <= np.ceil(rows)
    return np.where(is_ahead[..., None], pixels, np.nan).reshape(len(path), -1)
