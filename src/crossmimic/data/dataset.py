"""A dataset: episodes that are read one at a time, and what is known without reading them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self, overload

import numpy as np

from crossmimic.core.errors import UserError
from crossmimic.core.types import Body, Episode, Vector

MAX_EPISODE_BYTES = 4 * 2**30


@dataclass(frozen=True)
class Dataset(Sequence[Episode]):
    path: Path
    format: str
    readers: Sequence[Callable[[Collection[str]], Episode]] = field(repr=False)
    """One per episode. It is told which cameras to read."""
    lengths: Sequence[int] = field(default=(), repr=False)
    """Empty where only decoding can tell."""
    fps: float | None = None
    cameras: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """Observation -> height and width."""
    state: str | None = None
    """The observation that is proprioception."""
    body: Body = field(default_factory=Body)
    warnings: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.readers)

    @overload
    def __getitem__(self, index: int) -> Episode: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> Episode | Self:
        if isinstance(index, slice):
            return replace(self, readers=self.readers[index], lengths=self.lengths[index])
        return self.readers[index](self.cameras)

    def vectors(self, index: int, episode: Episode) -> tuple[Vector, Vector]:
        """The state and the actions of episode `index`, provided that they are finite."""
        nothing = np.zeros((len(episode), 0), np.float32)
        state = episode.observations[self.state] if self.state else nothing
        actions = nothing if episode.actions is None else episode.actions
        for name, values in (("state", state), ("actions", actions)):
            if not (finite := np.isfinite(values).all(1)).all():
                raise UserError(
                    f"{self.path}, episode {index}, has NaN or infinity in its {name}, first at "
                    f"step {finite.argmin()}. Mend or remove that episode."
                )
        return state, actions
