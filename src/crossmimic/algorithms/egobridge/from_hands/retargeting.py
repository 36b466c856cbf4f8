"""From a phone's videos and a few of the robot's episodes, to an episode for each attempt.

1. Track the hand, and paint it out (attempts.py).
2. Bring the phone's picture onto the robot's (registration.py).
3. Match each attempt to the robot's motion, and find where it first takes hold (matching.py).
4. Recover the robot's camera, which sees its gripper there (camera.py).
5. Shift an episode of the robot until its gripper is on the pinch's ray (following.py).
6. Draw the arm into the hand's scene (cutouts.py).
"""

import hashlib
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage

from crossmimic.algorithms.egobridge.data.demonstrations import RETARGETED, Demonstrations
from crossmimic.algorithms.egobridge.from_hands import matching
from crossmimic.algorithms.egobridge.from_hands.arm import Arm, Array
from crossmimic.algorithms.egobridge.from_hands.attempts import Attempt
from crossmimic.algorithms.egobridge.from_hands.camera import Camera, Motion, through_points
from crossmimic.algorithms.egobridge.from_hands.cutouts import Cutouts, empty_scene
from crossmimic.algorithms.egobridge.from_hands.following import Follower, Replay
from crossmimic.algorithms.egobridge.from_hands.pictures import interpolated
from crossmimic.algorithms.egobridge.from_hands.registration import Registration
from crossmimic.algorithms.egobridge.from_hands.teleoperation import Teleoperation, background
from crossmimic.core.columns import WAYPOINT_COLUMN
from crossmimic.core.errors import UserError
from crossmimic.core.types import Frames, unnamed
from crossmimic.data.dataset import Stored, file_version
from crossmimic.data.selection import spread
from crossmimic.models.waypoints import WAYPOINTS
from crossmimic.training import console

_MODELS, _EPISODES, _MOST_REPLAYS = 8, 280, 5
_LEAST_ATTEMPTS = 10
_LEAST_LIKENESS, _MOST_RESIDUAL, _MOST_COST = 0.1, 0.015, 1.3
# In metres: how far a replay may start off its path, on the way to the first contact and after it.
_STRAYING = 0.025, 0.008
_SMOOTHED_MOMENTS = 4
# Each replay's scene is lit anew, by this spread of its gamma and of each colour's gain.
_RELIT = 0.2, 0.04, 0.04, 0.04
_COLUMNS = {WAYPOINT_COLUMN: unnamed(2 * WAYPOINTS)}


@dataclass(frozen=True)
class Match:
    attempt: Attempt
    rows: Array
    """Its frame at each moment."""
    pinch: Array
    """At each moment, in the robot's picture."""
    cost: float


class Retargeting:
    def __init__(
        self, robot: Demonstrations, arm: Arm, path: Path, attempts: Sequence[Attempt]
    ) -> None:
        self._robot, self._path = robot, path
        if len(attempts) < _LEAST_ATTEMPTS:
            raise UserError(
                f"{path} shows a hand at work in only {len(attempts)} attempts. Film at least "
                f"{_LEAST_ATTEMPTS}, and better 50, with the objects in another place each time."
            )
        self.episodes = [Teleoperation.read(robot, i, arm) for i in spread(robot.dataset, _MODELS)]
        self._follower = Follower(arm, self.episodes, robot.dataset.fps)
        self.registration = self._registered(attempts)
        self._openings = [self.registration.scenes(each, 1)[0] for each in attempts]
        self.camera, self.residual = self._calibrated(attempts)
        self._match(attempts, self.camera.project)
        empty = empty_scene(self.episodes, self.registration.scenes(None)[0])
        self._cutouts = [Cutouts(each, empty, self.camera) for each in self.episodes]
        console.say(
            f"{path}: {len(self.matches)} attempts of a hand become episodes of the robot. Its "
            f"camera is recovered to {self.residual:.1%} of the picture's width."
        )

    def _registered(self, attempts: Sequence[Attempt]) -> Registration:
        found = Registration.fit(attempts, background(self.episodes))
        if found.likeness < _LEAST_LIKENESS:
            raise UserError(
                f"{self._path} does not show the scene that {self._robot.cameras[0]} does: their "
                f"likeness is {found.likeness:.2f}, and must be {_LEAST_LIKENESS}. Film the same "
                "table, from a stand beside that camera."
            )
        return found

    def _calibrated(self, attempts: Sequence[Attempt]) -> tuple[Camera, float]:
        height, width, _ = self.episodes[0].frames[0].shape
        if self._robot.entry.gripper_pixels:
            camera, missed = through_points(*self._clicked(width), (width, height))
            way_out = "Check the `gripper_pixels` in the mapping, and the joints' units."
        else:
            motion = Motion(self.episodes)
            slopes = motion.rough_slopes()
            self._match(attempts, lambda places: places @ slopes.T)
            pixels, _ = self.contact.look.find(np.stack([each.frames[0] for each in self.episodes]))
            anchors = np.array([each[self.contact.moment] for each in self._places])
            # One episode may hide its object, or show another like it.
            pixel = np.median(pixels - (anchors - anchors.mean(0)) @ slopes.T, 0)
            camera, missed = motion.camera(anchors.mean(0), pixel)
            way_out = (
                "That camera must stand still, and see the gripper. If it does, give the gripper's "
                "place in six frames as `gripper_pixels` in a --mapping."
            )
        if missed > _MOST_RESIDUAL * width:
            raise UserError(
                f"{self._robot.dataset.path}: no pose of {self._robot.cameras[0]} fits the arm's "
                f"motion. The best misses the gripper by {missed / width:.1%} of the picture's "
                f"width, and {_MOST_RESIDUAL:.0%} is allowed. {way_out}"
            )
        return camera, missed / width

    def _clicked(self, width: int) -> tuple[Array, Array]:
        dataset, points = self._robot.dataset, self._robot.entry.gripper_pixels
        arm, places = self._follower.arm, []
        numbers = {i if it.number is None else it.number: i for i, it in enumerate(dataset.stored)}
        for episode, step, _, _ in points:
            if episode not in numbers or step >= dataset.lengths[numbers[episode]]:
                raise UserError(
                    f"`gripper_pixels` has step {step} of episode {episode}, which is not among "
                    f"those used of {dataset.path}. Count both from 0."
                )
            state, _ = dataset.vectors(numbers[episode], dataset.numbers(numbers[episode]))
            places.append(arm.poses(state[[step]])[0][0])
        scale = width / dataset.cameras[self._robot.cameras[0]][1]
        return np.array(places), scale * np.array([each[2:] for each in points])

    def _match(self, attempts: Sequence[Attempt], project: Callable[[Array], Array]) -> None:
        grips = np.concatenate([each.grip for each in self.episodes])
        ranges = [np.ptp(each.grip) for each in self.episodes]
        is_used = bool(np.median(ranges) > 0.2 * abs(grips).max())
        usual = sorted(self.episodes, key=lambda each: each.way[-1])[len(self.episodes) // 2]
        _, reference = matching.course(project(usual.places), is_used * _shares(usual.grip))

        def moments(places: Array, grip: Array) -> Array:
            return matching.matched(reference, project(places), is_used * _shares(grip))[0]

        self._moments = moments
        self._steps = [moments(each.places, each.grip) for each in self.episodes]
        self._places = [*map(interpolated, (each.places for each in self.episodes), self._steps)]

        def match(attempt: Attempt, sign: int) -> Match:
            pinch = self.registration.places(attempt.pinch)
            grip = is_used * _shares(sign * attempt.opening)
            rows, cost = matching.matched(reference, pinch, grip)
            return Match(attempt, rows, interpolated(pinch, rows), cost)

        # Some grippers count from open to shut.
        both = ([match(each, sign) for each in attempts] for sign in (1, -1))
        matches = min(both, key=lambda found: float(np.median([each.cost for each in found])))
        fits = np.array([each.cost <= _MOST_COST for each in matches])
        if 2 * fits.sum() < len(fits):
            raise UserError(
                f"In {(~fits).sum()} of the {len(fits)} attempts in {self._path}, the hand does "
                "not move as the robot does. Film the same task, start and end as its episodes "
                "do, and hold still for a second between attempts."
            )
        matches = [*itertools.compress(matches, fits)]
        scenes = np.stack([*itertools.compress(self._openings, fits)])
        self.contact = contact = matching.first_contact(
            scenes, np.stack([m.pinch for m in matches])
        )
        fading = np.exp(-np.square((np.arange(matching.MOMENTS) - contact.moment) / 20))[:, None]
        self.matches = [
            replace(each, pinch=each.pinch + fading * (place - each.pinch[contact.moment]))
            for each, place in itertools.compress(
                zip(matches, contact.places, strict=True), contact.is_found
            )
        ]
        fits[fits] = contact.is_found
        self.left_out = [*itertools.compress(attempts, ~fits)]

    def replay(self, match: Match, model: int, random: np.random.Generator) -> Replay:
        """The way to the first contact is the robot's own. From there on, the hand leads."""
        episode, steps, contact = self.episodes[model], self._steps[model], self.contact.moment
        others = np.array(self._places)[:, contact:]
        shifts = matching.lifted(match.pinch[contact:], others[model], others, self.camera)
        # While the hand is lost, the robot's own way is kept to.
        is_seen = match.attempt.is_seen[match.rows[contact:].round().astype(int)]
        known, moments = np.union1d(np.flatnonzero(is_seen), [0]), np.arange(len(shifts))
        bridged = interpolated(shifts[known], np.interp(moments, known, np.arange(len(known))))
        smooth = ndimage.gaussian_filter1d(bridged, _SMOOTHED_MOMENTS, 0, mode="nearest")
        smooth += np.exp(-np.square(moments / (2 * _SMOOTHED_MOMENTS)))[:, None] * (
            shifts[0] - smooth[0]
        )
        own = np.arange(len(episode.places))
        by_step = interpolated(smooth, np.interp(own, steps[contact:], np.arange(len(smooth))))
        # It is over the object before it comes down on it.
        ways = interpolated(episode.way, steps[[contact, self.contact.arrival]])
        arrived = (episode.way / max(min(ways[0] / 2, ways[1]), 0.03)).clip(0, 1)
        straying = np.interp(
            own / max(steps[contact], 1), (0, 0.3, 0.9), (_STRAYING[1], *_STRAYING)
        )
        return self._follower.replay(episode, by_step * arrived[:, None], straying, random)

    def frames(self, match: Match, model: int, replay: Replay, light: Array) -> Iterator[Frames]:
        gamma, *gains = light
        curves = (
            (255 * np.linspace(0, 1, 256)[:, None] ** gamma * gains).clip(0, 255).astype(np.uint8)
        )
        scenes = curves[self.registration.scenes(match.attempt), [0, 1, 2]]
        moments = np.interp(replay.steps, self._steps[model], np.arange(matching.MOMENTS))
        shares = interpolated(match.rows, moments) / (len(match.attempt.times) - 1)
        shown = (shares * (len(scenes) - 1)).astype(int)
        for scene, step, place in zip(shown, replay.steps, replay.places, strict=True):
            yield self._cutouts[model].drawn(scenes[scene], step, place)

    def demonstrations(self) -> Demonstrations:
        """In the robot's own columns and units. Every seed of a run gets the same."""
        random, camera = np.random.default_rng(0), self._robot.cameras[0]
        replays = min(math.ceil(_EPISODES / len(self.matches)), _MOST_REPLAYS)
        models = itertools.cycle(range(len(self.episodes)))
        stored = [
            self._stored(match, next(models), random)
            for match in self.matches
            for _ in range(replays)
        ]
        dataset = replace(
            self._robot.dataset,
            path=self._path,
            format=RETARGETED,
            stored=stored,
            cameras={camera: self.camera.size[::-1]},
            columns={**self._robot.dataset.columns, **_COLUMNS},
            timestamp_fps=None,
            channels_reversed=False,
        )
        return Demonstrations(dataset, self._robot.entry, (camera,))

    def labelled(self, robot: Demonstrations) -> Demonstrations:
        """The robot's own episodes with their waypoints, which show how its real pictures look."""
        dataset, arm, stored = robot.dataset, self._follower.arm, []
        for index, each in enumerate(dataset.stored):
            state, _ = dataset.vectors(index, numbers := dataset.numbers(index))
            places = arm.poses(state)[0]
            steps = self._moments(places, arm.grips(state))
            numbers = {**numbers, WAYPOINT_COLUMN: self._waypoints(places, steps)}
            stored.append(replace(each, numbers=partial(dict, numbers)))
        return replace(
            robot, dataset=replace(dataset, stored=stored, columns={**dataset.columns, **_COLUMNS})
        )

    def _waypoints(self, path: Array, steps: Array) -> Array:
        """From the first contact to the end, by each moment's step. A passed one may not show."""
        rows = interpolated(steps, np.linspace(self.contact.moment, len(steps) - 1, WAYPOINTS))
        pixels = self.camera.project(interpolated(path, rows)) / self.camera.size
        is_ahead = np.arange(len(path))[:, None] <= np.ceil(rows)
        return np.where(is_ahead[..., None], pixels, np.nan).reshape(len(path), -1)

    def _stored(self, match: Match, model: int, random: np.random.Generator) -> Stored:
        dataset, episode = self._robot.dataset, self.episodes[model]
        replay, light = self.replay(match, model, random), np.exp(random.normal(0, _RELIT))
        numbers = {key: each[replay.steps] for key, each in episode.numbers.items()}
        for keys, vectors in ((dataset.state, replay.state), (dataset.action, replay.actions)):
            ends = np.cumsum([len(dataset.columns[key]) for key in keys or ()])
            numbers |= dict(zip(keys or (), np.split(vectors, ends[:-1], 1), strict=True))
        numbers[WAYPOINT_COLUMN] = self._waypoints(
            replay.path, np.searchsorted(replay.rows, self._steps[model])
        )
        origin = (
            file_version(match.attempt.file),
            dataset.fingerprint(episode.index, self._robot.cameras[0]),
            hashlib.sha256(replay.places.tobytes()).hexdigest(),
        )
        return Stored(
            str(match.attempt),
            len(replay.steps),
            numbers=lambda: numbers,
            frames=lambda _: self.frames(match, model, replay, light),
            cameras=self._robot.cameras[:1],
            task=dataset.tasks(episode.index)[0],
            # A gap keeps a chunk from running on into the next stretch.
            timestamps=lambda: np.arange(len(replay.steps)) / dataset.fps + replay.stretch,
            origin=lambda _: origin,
        )


def _shares(values: Array) -> Array:
    return np.asarray((values - values.min()) / (np.ptp(values) + 1e-9))
