"""Small datasets whose pictures each show a number, so that it is plain which one was read."""

import json
from fractions import Fraction

import av
import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import zarr

CAMERA, BITS = "observation.images.top", 12


def picture(number):
    bits = (number >> np.arange(BITS)) & 1
    return np.broadcast_to(255 * bits.repeat(4)[:, None], (16, 4 * BITS, 3)).astype(np.uint8)


def shown(frames):
    return [int((frame[8, 2::4, 1] > 127) @ (1 << np.arange(BITS))) for frame in frames]


def write_film(file, times, numbers=None, rotation=0):
    """With B-frames and a short group of pictures. Frames show their index by default."""
    file.parent.mkdir(parents=True, exist_ok=True)
    rate = Fraction(1 / np.median(np.diff(times))).limit_denominator(100)
    with av.open(str(file), "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate, {"g": "8", "preset": "veryfast"})
        stream.codec_context.height, stream.codec_context.width = picture(0).shape[:2]
        stream.codec_context.time_base = Fraction(1, 30_000)
        if rotation:
            stream.set_display_rotation(rotation)
        for time, number in zip(times, numbers or range(len(times)), strict=True):
            frame = av.VideoFrame.from_ndarray(picture(number), format="rgb24")
            frame.pts, frame.time_base = round(time * 30_000), Fraction(1, 30_000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def write_table(file, table):
    file.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, file)


def write_lerobot(folder, stamps, fps=10, films=(), spans=None, columns=None, **stated):
    """Version 2.1 with a film for each episode, or 3.0 with `spans` of a single one.

    `films` are the frames' times. The action is each row's index.
    """
    tables, episodes = [], []
    for index, each in enumerate(stamps):
        steps = np.arange(len(each))
        table = {"timestamp": each, "action": steps * 1.0, "frame_index": steps}
        tables.append(pa.table(table | {"episode_index": 0 * steps + index, **(columns or {})}))
        episodes.append({"episode_index": index, "tasks": ["Reach."], "length": len(each)})
    features = {key: {"dtype": "float32", "shape": [1]} for key in ("timestamp", "action")}
    features |= {CAMERA: {"dtype": "video", "shape": picture(0).shape}} if films else {}
    info = {"fps": fps, "features": features | stated.pop("features", {})}
    (folder / "meta").mkdir(parents=True)
    if spans:
        info["codebase_version"] = "v3.0"
        for row, (start, end) in zip(episodes, spans, strict=True):
            row |= {f"{k}/file_index": 0 for k in ("data", f"videos/{CAMERA}")}
            row |= {f"videos/{CAMERA}/from_timestamp": start, f"videos/{CAMERA}/to_timestamp": end}
        write_table(
            folder / "meta/episodes/chunk-000/file-000.parquet", pa.Table.from_pylist(episodes)
        )
        write_table(folder / "data/chunk-000/file-000.parquet", pa.concat_tables(tables))
        write_film(folder / f"videos/{CAMERA}/chunk-000/file-000.mp4", *films)
    else:
        info |= {
            "codebase_version": "v2.1",
            "data_path": "data/chunk-000/episode_{episode_index:06d}.parquet",
            "video_path": "videos/chunk-000/{video_key}/episode_{episode_index:06d}.mp4",
        }
        (folder / "meta/episodes.jsonl").write_text("\n".join(map(json.dumps, episodes)))
        for index, table in enumerate(tables):
            write_table(folder / f"data/chunk-000/episode_{index:06}.parquet", table)
        for index, times in enumerate(films):
            write_film(folder / f"videos/chunk-000/{CAMERA}/episode_{index:06}.mp4", times)
    (folder / "meta/info.json").write_text(json.dumps(info | stated))
    return folder


def write_zarr(folder, steps, **arrays):
    store = zarr.open_group(folder / "a.zarr", mode="w", zarr_format=2)
    for key, values in {"action": np.arange(steps * 1.0)[:, None], **arrays}.items():
        store.create_array(f"data/{key}", data=values, chunks=(4, *values.shape[1:]))
    store["meta/episode_ends"] = np.array([steps])
    return folder / "a.zarr"


def write_hdf5(file, arrays, group="/", **attributes):
    with h5py.File(file, "w") as root:
        for key, values in arrays.items():
            root[key] = values
        root[group].attrs.update(attributes)
    return file


def write_robomimic(file, rate, demos=(0,), steps=12, **arrays):
    arrays = {"actions": np.arange(steps * 1.0)[:, None], **arrays}
    arrays = {f"data/demo_{n}/{key}": each for n in demos for key, each in arrays.items()}
    env_args = json.dumps({"env_kwargs": {"control_freq": rate}})
    return write_hdf5(file, arrays, "data", env_args=env_args)
