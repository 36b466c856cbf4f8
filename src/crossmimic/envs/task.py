"""All that general code knows of a benchmark."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

import gymnasium

from crossmimic.core.types import Frames, Policy


class Studio(Protocol):
    """Films a hand at a task."""

    fps: int

    def film(self, seed: int) -> Iterator[Frames]: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Task:
    """One may serve several names, so each of its functions is told which is meant."""

    env: Callable[..., gymnasium.Env[Any, Any]]
    """Takes the keywords `task` (the name), `look`, `size` and `render_mode`."""
    max_steps: int | None = None
    """The time limit, unless the environment keeps its own."""
    size: int = 64
    """The side of its frames, unless another is asked for."""
    expert: Path | Callable[[str], Policy] | None = None
    """A stored policy, or a function from the name to one."""
    format: Literal["mp4", "lerobot"] = "mp4"
    """What `record` writes by default: videos for `imitate`, or demonstrations for `cotrain`."""
    write_dataset: Callable[[str, Path, Iterable[Any], int], None] | None = None
    """Replaces `record`'s LeRobot writer. Takes the name, the folder, `Rollout`s and the size."""
    studio: Callable[[gymnasium.Env[Any, Any], Policy, int, int], Studio] | None = None
    """Takes the environment, an expert, the size and a seed. `env` then also takes `corner`."""
