"""Drawer episodes as a laboratory would log them: the arm's joints, or what glasses track."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from crossmimic.core import columns as named
from crossmimic.core.files import write_text
from crossmimic.core.types import Body
from crossmimic.data.lerobot.info import ACTION, STATE
from crossmimic.data.lerobot.writer import Writer
from crossmimic.kinematics import rigid
from crossmimic.tasks.drawer import scene
from crossmimic.tasks.drawer.bodies import STILL_HEAD, ArmBody, Array, HandBody
from crossmimic.training.rollout import Rollout

HEAD, MAPPING, DRAWER = "observation.images.head", "mapping.toml", "next.drawer"
_TASK = "Put the toy into the open drawer, and shut it."

# The tracker's noise at each step, in metres and radians.
_HAND_NOISE, _HEAD_NOISE = (0.003, 0.05), (0.001, 0.002)
# The chance at each step that the tracker loses a hand or the head, and for how many at most.
_HAND_LOSS, _HEAD_LOSS, _LONGEST_LOSS = 0.01, 0.002, 8


def write_drawer(task: str, folder: Path, rollouts: Iterable[Rollout], size: int) -> None:
    """The rewards and the open drawer's place are labels for analysis. No training reads them."""
    focus = size / 2 / np.tan(np.radians(scene.FIELD_OF_VIEW) / 2)
    intrinsics = [float(focus), float(focus), size / 2, size / 2]
    hand = named.sided("right", named.POSE)
    names = {named.CAMERA_POSE: named.POSE, named.INTRINSICS: named.INTRINSIC_NAMES}
    writer = (
        Writer(folder, ArmBody.fps, ArmBody.names, head=HEAD)
        if task == scene.ARM
        else Writer(folder, HandBody.fps, Body(named.HUMAN, hand, hand), names, HEAD)
    )
    for played in rollouts:
        seen = {
            key: np.stack([each[key] for each in played.observations])
            for key in played.observations[0]
        }
        if task == scene.ARM:
            numbers = {STATE: seen["agent_pos"], ACTION: np.stack(played.actions)}
        else:
            hands, heads = tracked(seen["tip"], seen["head"], np.random.default_rng(played.seed))
            numbers = {STATE: hands, ACTION: hands, named.CAMERA_POSE: heads}
            numbers[named.INTRINSICS] = np.tile(intrinsics, (len(hands), 1))
        numbers[named.REWARD] = np.array(played.rewards)
        numbers[DRAWER] = np.tile(_cell(seen["drawer"][0]), (len(played.rewards), 1))
        writer.add(numbers, {HEAD: played.frames, **played.wrists}, _TASK)
    writer.finish()
    if task == scene.ARM:
        _write_mapping(folder, intrinsics)


def tracked(hands: Array, heads: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """True poses -> noisy ones with gaps, in a world frame that is new for each episode."""
    yaw = random.uniform(-np.pi, np.pi)
    world = torch.tensor([*random.uniform(-2, 2, 3), np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)])

    def track(poses: Array, noise: tuple[float, float], loss: float) -> Array:
        move, turn = (torch.tensor(random.normal(0, each, (len(poses), 3))) for each in noise)
        error = torch.cat([move, rigid.from_rotation_vector(turn)], 1)
        found = rigid.compose(world, rigid.compose(torch.tensor(poses), error)).numpy()
        for step in np.flatnonzero(random.random(len(poses)) < loss):
            found[step : step + random.integers(1, _LONGEST_LOSS + 1)] = np.nan
        return found

    return track(hands, _HAND_NOISE, _HAND_LOSS), track(heads, _HEAD_NOISE, _HEAD_LOSS)


def _cell(front: Array) -> tuple[int, int]:
    return min(scene.CELLS, key=lambda cell: abs(scene.centre(cell) - front)[1:].sum())


def _write_mapping(folder: Path, intrinsics: list[float]) -> None:
    camera = np.eye(4)
    camera[:3, :3] = Rotation.from_quat(STILL_HEAD[3:], scalar_first=True).as_matrix()
    camera[:3, 3] = STILL_HEAD[:3] - scene.BASE
    write_text(folder / scene.URDF.name, scene.URDF.read_text(encoding="utf-8"))
    write_text(
        folder / MAPPING,
        f'["."]\nintrinsics = {intrinsics}\nright.urdf = "{scene.URDF.name}"\n'
        f'right.link = "{scene.TIP}"\nright.camera = {camera.round(9).tolist()}\n',
    )
