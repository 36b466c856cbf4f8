"""meta/info.json."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

VERSION = "v3.0"
ACTION, STATE, REWARD = "action", "observation.state", "next.reward"


class Feature(BaseModel):
    dtype: str
    shape: list[int]
    names: Any = None
    """A list, a dictionary of one list, or nothing."""
    info: dict[str, Any] | None = None


class Info(BaseModel):
    model_config = ConfigDict(extra="allow", allow_inf_nan=False)

    codebase_version: str
    robot_type: str | None = None
    fps: int | float = Field(gt=0)
    data_path: str = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
    video_path: str | None = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
    features: dict[str, Feature]


# Our own entry in a camera's info.
VIEW_WIDTH = "view_width"
