"""From a phone's videos and a few of the robot's episodes, to episodes for each attempt.

1. Track the hand, and paint it out (attempts.py).
2. Bring the phone's picture onto the robot's (registration.py).
3. Match each attempt to the robot's motion (matching.py), and find its first contact (contact.py).
4. Recover the robot's camera, which sees its gripper there (camera.py).
5. Shift an episode of the robot onto the pinch's rays (lifting.py), and replay it (following.py).
6. Draw the arm into the hand's scene (cutouts.py).
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from crossmimic.algorithms.egobridge.data.demonstrations import Demonstrations
from crossmimic.algorithms.egobridge.from_hands.arm import Arm, Array
from crossmimic.algorithms.egobridge.from_hands.attempts import Attempt
from crossmimic.algorithms.egobridge.from_hands.camera import Camera, Motion, through_points
from crossmimic.algorithms.egobridge.from_hands.cutouts import Cutouts, empty_scene
from crossmimic.algorithms.egobridge.from_hands.following import Follower, Replay
from crossmimic.algorithms.egobridge.from_hands.lifting import goes_with_object, hand_shifts
from crossmimic.algorithms.egobridge.from_hands.matching import MOMENTS, Match, Moments
from crossmimic.algorithms.egobridge.from_hands.pictures import interpolated
from crossmimic.algorithms.egobridge.from_hands.registration import Registration
from crossmimic.algorithms.egobridge.from_hands.teleoperation import background, read_models
from crossmimic.core.errors import UserError
from crossmimic.core.types import Frames

_LEAST_ATTEMPTS = 10
_LEAST_LIKENESS, _MOST_RESIDUAL = 0.3, 0.015
# In metres: how far a replay may start off its path, on the way to the first contact and after it.
_ASTRAY_BEFORE, _ASTRAY_AFTER = 0.025, 0.008


class Retargeting:
    """`clicks` are places of the gripper, and where the picture has them as shares of its width."""

    def __init__(
        self,
        robot: Demonstrations,
        arm: Arm,
        path: Path,
        attempts: Sequence[Attempt],
        clicks: tuple[Array, Array] | None = None,
    ) -> None:
        self.robot, self.arm, self.path = robot, arm, path
        if len(attempts) < _LEAST_ATTEMPTS:
            raise UserError(
                f"{path} shows a hand at work in only {len(attempts)} attempts. Film at least "
                f"{_LEAST_ATTEMPTS}, and better 50, with the objects in another place each time."
            )
        self.episodes = read_models(robot, arm)
        self._follower = Follower(arm, self.episodes, robot.dataset.fps)
        self._view = self._registered(attempts)
        self.camera, self.residual = self._calibrated(attempts, clicks)
        self.moments = Moments(self.episodes, self.camera.project)
        self.matches, self.contact = self.moments.match(attempts, self._view)
        self._is_rigid = goes_with_object(self.matches, self.contact.moment)
        empty = empty_scene(self.episodes, self._view.scenes(None)[0])
        self._cutouts = [Cutouts(each, empty, self.camera) for each in self.episodes]

    def replay(self, match: Match, model: int, random: np.random.Generator) -> Replay:
        """The way to the first contact is that of the episode `model`. Then the hand leads."""
        episode, steps, first = self.episodes[model], self.moments.steps[model], self.contact.moment
        shifts = hand_shifts(match, model, self.moments.places, first, self.camera)
        if self._is_rigid:
            # The robot's own way is then exact, and the hand's could only add errors to it.
            shifts = shifts[:1]
        own = np.arange(len(episode.places))
        by_step = interpolated(shifts, np.interp(own, steps[first:], np.arange(MOMENTS - first)))
        # It is over the object before it comes down on it.
        touches, arrives = interpolated(episode.way, steps[[first, self.contact.arrival]])
        shares = (episode.way / max(min(touches / 2, arrives), 0.03)).clip(0, 1)
        spreads = _ASTRAY_AFTER, _ASTRAY_BEFORE, _ASTRAY_AFTER
        straying = np.interp(own / max(steps[first], 1), (0, 0.3, 0.9), spreads)
        return self._follower.replay(episode, by_step * shares[:, None], straying, random)

    def frames(
        self, match: Match, model: int, replay: Replay, light: Sequence[float] = (1, 1, 1, 1)
    ) -> Iterator[Frames]:
        """`light` is the scene's gamma, and each colour's gain."""
        curves = 255 * np.linspace(0, 1, 256)[:, None] ** light[0] * light[1:]
        scenes = curves.clip(0, 255).astype(np.uint8)[self._view.scenes(match.attempt), [0, 1, 2]]
        moments = np.interp(replay.steps, self.moments.steps[model], np.arange(MOMENTS))
        shares = interpolated(match.rows, moments) / (len(match.attempt.times) - 1)
        shown = (shares * (len(scenes) - 1)).astype(int)
        for scene, step, place in zip(shown, replay.steps, replay.places, strict=True):
            yield self._cutouts[model].drawn(scenes[scene], step, place)

    def _registered(self, attempts: Sequence[Attempt]) -> Registration:
        found = Registration.fit(attempts, background(self.episodes))
        if found.likeness < _LEAST_LIKENESS:
            raise UserError(
                f"{self.path} does not show the scene that {self.robot.cameras[0]} does: their "
                f"likeness is {found.likeness:.2f}, and must be {_LEAST_LIKENESS}. Film the same "
                "table, from a stand beside that camera. For a camera that moves, give --method "
                "egobridge-video."
            )
        return found

    def _calibrated(
        self, attempts: Sequence[Attempt], clicks: tuple[Array, Array] | None
    ) -> tuple[Camera, float]:
        height, width, _ = self.episodes[0].frames[0].shape
        if clicks:
            camera, missed = through_points(clicks[0], clicks[1] * width, (width, height))
            way_out = "Check the `gripper_pixels` in the mapping, and the joints' units."
        else:
            motion = Motion(self.episodes)
            slopes = motion.rough_slopes()
            moments = Moments(self.episodes, lambda places: places @ slopes.T)
            _, contact = moments.match(attempts, self._view)
            pixels, _ = contact.look.find(np.stack([each.frames[0] for each in self.episodes]))
            anchors = moments.places[:, contact.moment]
            # One episode may hide its object, or show another like it.
            pixel = np.median(pixels - (anchors - anchors.mean(0)) @ slopes.T, 0)
            camera, missed = motion.camera(anchors.mean(0), pixel)
            way_out = (
                "That camera must stand still, and see the gripper. If it does, give the gripper's "
                "place in six frames as `gripper_pixels` in a --mapping."
            )
        if missed > _MOST_RESIDUAL * width:
            raise UserError(
                f"{self.robot.dataset.path}: no pose of {self.robot.cameras[0]} fits the arm's "
                f"motion. The best misses the gripper by {missed / width:.1%} of the picture's "
                f"width, and {_MOST_RESIDUAL:.1%} is allowed. {way_out}"
            )
        return camera, missed / width
