"""A lab's recordings, scripted: two arms and two hands that each reach for a coloured ball.

Files are written with their formats' own libraries, and the arm's motion comes from MuJoCo.
"""

import io
import json
from dataclasses import dataclass

import h5py
import mujoco
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import zarr
from PIL import Image, ImageDraw
from scipy.spatial.transform import Rotation
from zarr.dtype import VariableLengthBytes

from crossmimic.data.video import write_video

HEIGHT, WIDTH, FOCAL = 48, 64, 40.0
MATRIX = np.array([[FOCAL, 0, WIDTH / 2], [0, FOCAL, HEIGHT / 2], [0, 0, 1]])
SIDES = "left", "right"
JOINTS = "waist", "shoulder", "elbow", "forearm_roll", "wrist_angle", "wrist_rotate"
READY = np.array([0, -0.4, 0.8, 0, 1.0, 0])

_INERTIA = '<inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/>'
_LINKS = (
    ("0 0 .1", "0 0 1"),
    ("0 0 .15", "0 1 0"),
    (".25 0 0", "0 1 0"),
    (".15 0 0", "1 0 0"),
    (".1 0 0", "0 1 0"),
    (".08 0 0", "1 0 0"),
)
URDF = (
    '<?xml version="1.0" encoding="utf-8"?><robot name="arm"><link name="link0"/>{}</robot>'.format(
        "".join(
            f'<link name="link{n + 1}"><inertial><mass value="1"/>{_INERTIA}</inertial></link>'
            f'<joint name="{name}" type="revolute"><origin xyz="{offset}"/><axis xyz="{axis}"/>'
            f'<parent link="link{n}"/><child link="link{n + 1}"/>'
            '<limit lower="-3" upper="3" effort="1" velocity="1"/></joint>'
            for n, (name, (offset, axis)) in enumerate(zip(JOINTS, _LINKS, strict=True))
        )
    )
)
_MODEL = mujoco.MjModel.from_xml_string(URDF)


def matrix(position, rotation):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rotation.as_matrix(), position
    return pose


def pose(matrices):
    turns = Rotation.from_matrix(matrices[..., :3, :3]).as_quat(scalar_first=True)
    return np.concatenate([matrices[..., :3, 3], turns], -1)


# The head camera in each arm's base frame: above, between the arms, looking forward and down.
_DOWN = Rotation.from_euler("xyz", [-140, 0, -90], degrees=True)
CAMERAS = {"left": matrix([0, -0.15, 0.7], _DOWN), "right": matrix([0, 0.15, 0.7], _DOWN)}


def gripper(joints):
    """(N, 6) -> (N, 4, 4) in the base frame."""
    data, poses = mujoco.MjData(_MODEL), []
    for data.qpos in joints:
        mujoco.mj_kinematics(_MODEL, data)
        link = data.body("link6")
        poses.append(matrix(link.xpos, Rotation.from_quat(link.xquat, scalar_first=True)))
    return np.array(poses)


@dataclass
class Reach:
    joints: dict
    seen: dict
    """Each gripper's poses in the head camera's frame."""
    frames: np.ndarray


def reach(seed, steps):
    random, joints, seen = np.random.default_rng(seed), {}, {}
    for side in SIDES:
        goal = READY + random.uniform(-1, 1, 6) * [0.4, 0.25, 0.25, 0, 0, 0]
        joints[side] = np.linspace(READY, goal, steps)
        seen[side] = np.linalg.inv(CAMERAS[side]) @ gripper(joints[side])
    picture = Image.new("RGB", (WIDTH, HEIGHT), (120, 110, 100))
    for side, colour in zip(SIDES, ("lime", "red"), strict=True):
        x, y, z = MATRIX @ seen[side][-1, :3, 3]
        ImageDraw.Draw(picture).circle((x / z, y / z), 3 / z, colour)
    frames = np.stack([np.asarray(picture)] * steps)
    # A lamp in the corner fades in and out, since a picture that never changes is a frozen camera.
    frames[:, :8, :8] = 60 + 12 * np.abs(np.arange(steps) % 16 - 8)[:, None, None, None]
    return Reach(joints, seen, frames)


def jpeg(frame):
    Image.fromarray(frame).save(file := io.BytesIO(), "jpeg", quality=95)
    return file.getvalue()


def write_aloha(folder, episodes=3, steps=20, compressed=False):
    folder.mkdir(parents=True)
    for index in range(episodes):
        done, grip = reach(index, steps), np.linspace(1, 0, steps)[:, None]
        joints = np.hstack([done.joints["left"], grip, done.joints["right"], grip])
        with h5py.File(folder / f"episode_{index}.hdf5", "w") as file:
            file["action"], file["observations/qpos"] = joints, joints[[0, *range(steps - 1)]]
            file["observations/qvel"] = np.zeros_like(joints)
            for name in ("cam_high", "cam_low", "cam_left_wrist", "cam_right_wrist"):
                frames = done.frames
                if compressed:
                    rows = [jpeg(frame[..., ::-1].copy()).ljust(4000, b"\0") for frame in frames]
                    frames = np.array([np.frombuffer(row, np.uint8) for row in rows])
                file[f"observations/images/{name}"] = frames
    return folder


def write_mapping(folder, name="robot"):
    (folder / "arm.urdf").write_text(URDF)
    lines = [f'["{name}"]', f"intrinsics = [{FOCAL}, {FOCAL}, {WIDTH / 2}, {HEIGHT / 2}]"]
    for side in SIDES:
        lines += [f'{side}.urdf = "arm.urdf"', f'{side}.link = "link6"']
        lines += [f"{side}.camera = {CAMERAS[side].tolist()}"]
    (folder / "mapping.toml").write_text("\n".join(lines) + "\n")
    return folder / "mapping.toml"


def swaying(steps):
    """A head's poses in the world."""
    turns = Rotation.from_euler("y", np.linspace(0, 0.2, steps)[:, None]) * _DOWN
    return np.array([matrix([0.01 * t, 1.6, 2], turn) for t, turn in enumerate(turns)])


def write_egodex(folder, episodes=3, steps=20, lost=()):
    """The hands move in the world as the grippers do before the head's first pose."""
    folder.mkdir(parents=True)
    for index in range(episodes):
        done, head = reach(100 + index, steps), swaying(steps)
        write_video(folder / f"{index}.mp4", done.frames, 30)
        with h5py.File(folder / f"{index}.hdf5", "w") as file:
            file.attrs["llm_description"] = "Reach."
            file["camera/intrinsic"], file["transforms/camera"] = MATRIX, head
            for side in SIDES:
                file[f"transforms/{side}Hand"] = head[0] @ done.seen[side]
            if lost:
                file["confidences/leftHand"] = ~np.isin(np.arange(steps), lost) * 0.9
    return folder


def write_egoverse(folder, embodiment, episodes=2, steps=20):
    for index in range(episodes):
        done, head, padding = reach(index, steps), swaying(steps), -steps % 100
        arrays, stated = {}, {"intrinsics": {"front_1": np.c_[MATRIX, np.zeros(3)].tolist()}}
        for side in SIDES:
            if embodiment.startswith("eva"):
                stated["extrinsics"] = {key: each.tolist() for key, each in CAMERAS.items()}
                for kind in ("obs", "cmd"):
                    arrays[f"{side}.{kind}_ee_pose"] = pose(gripper(done.joints[side]))
                    arrays[f"{side}.{kind}_gripper"] = np.linspace(1, 0, steps)[:, None]
            else:
                arrays[f"{side}.obs_ee_pose"] = pose(head[0] @ done.seen[side])
                arrays["obs_head_pose"] = pose(head)
                arrays["left.obs_ee_pose"][3] = 1e9
        group = zarr.open_group(folder / f"2026-01-01-00-00-{index:02}-000000.zarr", mode="w")
        features = {"images.front_1": {"dtype": "jpeg", "shape": [HEIGHT, WIDTH, 3]}}
        for key, values in arrays.items():
            group.create_array(key, data=np.pad(values, ((0, padding), (0, 0))))
            features[key] = {"dtype": "float64", "shape": values.shape[1:]}
        rows = [*map(jpeg, done.frames), *[jpeg(done.frames[-1])] * padding]
        layout = {"shape": (len(rows),), "chunks": (1,), "shards": (len(rows),)}
        images = group.create_array("images.front_1", dtype=VariableLengthBytes(), **layout)
        images[:] = np.array(rows, object)
        stated |= {"embodiment": embodiment, "total_frames": steps, "fps": 30}
        group.attrs.update(stated | {"task_description": "Reach.", "features": features})
    return folder


def write_lerobot_v2(folder, columns, cameras=("observation.images.top",), episodes=2, names=None):
    """`columns` gives an episode's arrays from its index."""
    (folder / "meta").mkdir(parents=True)
    (folder / "data/chunk-000").mkdir(parents=True)
    rows = []
    for index in range(episodes):
        arrays = columns(index)
        steps = len(next(iter(arrays.values())))
        table = {"timestamp": np.arange(steps) / 30, "frame_index": np.arange(steps)}
        table |= {"episode_index": [index] * steps} | {k: v.tolist() for k, v in arrays.items()}
        pq.write_table(pa.table(table), folder / f"data/chunk-000/episode_{index:06}.parquet")
        for key in cameras:
            file = folder / f"videos/chunk-000/{key}/episode_{index:06}.mp4"
            write_video(file, reach(index, steps).frames, 30)
        rows.append(json.dumps({"episode_index": index, "tasks": ["Reach."], "length": steps}))
    features = {key: {"dtype": "video", "shape": [HEIGHT, WIDTH, 3]} for key in cameras}
    for key, values in {"timestamp": np.zeros((1, 1)), **arrays}.items():
        shape = values.shape[1:] or [1]
        features[key] = {"dtype": "float32", "shape": shape, "names": (names or {}).get(key)}
    info = {
        "codebase_version": "v2.0",
        "fps": 30,
        "total_episodes": episodes,
        "data_path": "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
        "video_path": "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06}.mp4",
        "features": features,
    }
    (folder / "meta/info.json").write_text(json.dumps(info))
    (folder / "meta/episodes.jsonl").write_text("\n".join(rows) + "\n")
    return folder
