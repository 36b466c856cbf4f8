"""meta/info.json."""

import json
import math
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from crossmimic.core.errors import UserError
from crossmimic.core.types import unnamed

VERSION = "v3.0"
_OLDER = ("v2.0", "v2.1")
ACTION, STATE = "action", "observation.state"
DATA_PATH = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
VIDEO_PATH = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"


class Feature(BaseModel):
    model_config = ConfigDict(extra="allow")

    dtype: str
    shape: list[int]
    names: Any = None
    """A list, a list of one list, a dictionary of lists or of positions, or nothing."""
    info: dict[str, Any] | None = None

    def component_names(self, count: int) -> tuple[str, ...]:
        names = self.names or []
        if isinstance(names, dict):
            by_position = all(isinstance(each, int) for each in names.values())
            names = sorted(names, key=names.__getitem__) if by_position else [*names.values()]
        flat = [str(name) for part in names for name in (part if type(part) is list else [part])]
        return tuple(flat) if len(set(flat)) == len(flat) == count else unnamed(count)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_depth_map(self) -> bool:
        """LeRobot's versions have marked it in each of these places."""
        extra = self.model_extra or {}
        places = extra, extra.get("video_info") or {}, self.info or {}
        keys = "is_depth_map", "video.is_depth_map"
        return self.dtype == "depth" or any(each.get(key) for each in places for key in keys)

    @property
    def channels(self) -> int:
        if len(self.shape) < 3:
            return 1
        return self.shape[0] if self.shape[0] <= 4 else self.shape[2]

    @property
    def height_and_width(self) -> tuple[int, int]:
        height, width = self.shape[1:3] if self.shape[0] <= 4 else self.shape[:2]
        return height, width


class Info(BaseModel):
    model_config = ConfigDict(extra="allow", allow_inf_nan=False)

    codebase_version: str
    robot_type: str | None = None
    fps: int | float = Field(gt=0)
    total_episodes: int | None = None
    chunks_size: int = Field(1000, gt=0)
    data_path: str | None = DATA_PATH
    video_path: str | None = VIDEO_PATH
    features: dict[str, Feature]


def read_info(path: Path) -> Info:
    file = path / "meta" / "info.json"
    try:
        stored = json.loads(file.read_bytes()) if file.exists() else {"codebase_version": "v1"}
        version = stored.get("codebase_version")
        if version in (*_OLDER, VERSION):
            return Info.model_validate(stored)
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(f"{file}: {first['loc'][0]} is wrong. {first['msg']}.") from error
    except (ValueError, AttributeError) as error:
        raise UserError(f"{file} is not valid JSON ({error}). Copy it again.") from error
    way_out = (
        "Convert it to v2.0 with convert_dataset_v1_to_v2.py, which LeRobot 0.3 still has."
        if str(version).startswith("v1")
        else "Check codebase_version in meta/info.json, or upgrade crossmimic."
    )
    raise UserError(
        f"{path} is a LeRobot dataset of version {version}, and {', '.join(_OLDER)} and {VERSION} "
        f"are read. {way_out}"
    )
