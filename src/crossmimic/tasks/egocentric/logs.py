"""Episodes as a laboratory would log them: the arms' joints, or what glasses track."""

from collections.abc import Callable, Iterable, Mapping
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
from crossmimic.tasks.egocentric import bodies
from crossmimic.tasks.egocentric.bodies import Arms, Array, Hands
from crossmimic.training.rollout import Rollout

HEAD, MAPPING = "observation.images.head", "mapping.toml"

# The tracker's noise at each step, in metres and radians.
_HAND_NOISE, _HEAD_NOISE = (0.003, 0.05), (0.001, 0.002)
# The chance at each step that the tracker loses a hand or the head, and for how many at most.
_HAND_LOSS, _HEAD_LOSS, _LONGEST_LOSS = 0.01, 0.002, 8


def write_logs(
    body: Arms | Hands,
    folder: Path,
    rollouts: Iterable[Rollout],
    size: int,
    prompt: str,
    labels: Callable[[Rollout], Mapping[str, Array]] = lambda _: {},
) -> None:
    """The rewards and any further `labels` are for analysis. No training reads them."""
    focus = size / 2 / np.tan(np.radians(bodies.FIELD_OF_VIEW) / 2)
    intrinsics = [float(focus), float(focus), size / 2, size / 2]
    poses = tuple(name for side in body.stance.prefixes for name in named.sided(side, named.POSE))
    names = {named.CAMERA_POSE: named.POSE, named.INTRINSICS: named.INTRINSIC_NAMES}
    writer = (
        Writer(folder, body.fps, body.names, head=HEAD)
        if isinstance(body, Arms)
        else Writer(folder, body.fps, Body(named.HUMAN, poses, poses), names, HEAD)
    )
    for played in rollouts:
        seen = {
            key: np.stack([each[key] for each in played.observations])
            for key in ("agent_pos", "head", "tip")
        }
        if isinstance(body, Arms):
            numbers = {STATE: seen["agent_pos"], ACTION: np.stack(played.actions)}
        else:
            hands, heads = tracked(seen["tip"], seen["head"], np.random.default_rng(played.seed))
            numbers = {STATE: hands, ACTION: hands, named.CAMERA_POSE: heads}
            numbers[named.INTRINSICS] = np.tile(intrinsics, (len(hands), 1))
        numbers |= {named.REWARD: np.array(played.rewards), **labels(played)}
        writer.add(numbers, {HEAD: played.frames, **played.wrists}, prompt)
    writer.finish()
    if isinstance(body, Arms):
        _write_mapping(body, folder, intrinsics)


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

    each_hand = np.hsplit(hands, hands.shape[1] // len(named.POSE))
    found = np.hstack([track(each, _HAND_NOISE, _HAND_LOSS) for each in each_hand])
    return found, track(heads, _HEAD_NOISE, _HEAD_LOSS)


def _write_mapping(arms: Arms, folder: Path, intrinsics: list[float]) -> None:
    head, camera = arms.head(0), np.eye(4)
    camera[:3, :3] = Rotation.from_quat(head[3:], scalar_first=True).as_matrix()
    lines = ['["."]', f"intrinsics = {intrinsics}"]
    for side, prefix in arms.stance.prefixes.items():
        camera[:3, 3] = head[:3] - bodies.BASES[side]
        lines += [
            f'{side}.urdf = "{bodies.URDF.name}"',
            f'{side}.link = "{bodies.TIP}"',
            f"{side}.joints = {[prefix + joint for joint in bodies.JOINTS]}",
            f"{side}.camera = {camera.round(9).tolist()}",
        ]
    write_text(folder / bodies.URDF.name, bodies.URDF.read_text(encoding="utf-8"))
    write_text(folder / MAPPING, "\n".join(lines) + "\n")
