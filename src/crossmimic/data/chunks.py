"""One body's samples, ready to be drawn: what was seen, and the actions that follow it."""

import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from crossmimic.core.errors import UserError
from crossmimic.core.pictures import blankness
from crossmimic.core.types import Body
from crossmimic.kinematics.projection import TopView
from crossmimic.ops.bounds import bounds_of
from crossmimic.ops.transfer import send


@dataclass(frozen=True)
class ChunkBatch:
    """In real units. A component that the body lacks, or has lost track of, is NaN."""

    frames: Tensor
    """The head camera's, uint8 (batch, size, size, 3)."""
    wrists: Tensor
    """uint8 (batch, cameras, size, size, 3)."""
    state: Tensor
    """(batch, components)."""
    actions: Tensor
    """(batch, horizon, components). Past the episode's end, its last action repeats."""
    mask: Tensor
    """(batch, horizon), false past the episode's end and where every component is NaN."""
    labels: Tensor
    """What else a method learns, (batch, ...)."""
    maps: Tensor | None = None
    """A frozen backbone's features, (batch, cameras, ...). The pictures are then thumbnails."""

    @property
    def tensors(self) -> dict[str, Tensor]:
        return {name: each for name, each in vars(self).items() if each is not None}

    @property
    def images(self) -> tuple[Tensor, Tensor]:
        """What an encoder takes of the head camera, and of the wrists'."""
        if self.maps is None:
            return self.frames, self.wrists
        return self.maps[:, 0].float(), self.maps[:, 1:].float()

    def select(self, rows: Tensor) -> "ChunkBatch":
        return ChunkBatch(**{name: each[rows] for name, each in self.tensors.items()})

    def to(self, device: torch.device | str) -> "ChunkBatch":
        return ChunkBatch(**{name: send(tensor, device) for name, tensor in self.tensors.items()})

    def blanks(self) -> list[set[str]]:
        """For each camera, the kinds of blank picture that it shows."""
        cameras = self.frames, *self.wrists.unbind(1)
        return [{*filter(None, map(blankness, each.numpy()))} for each in cameras]


class DiskArray:
    """Rows of one shape in a temporary file. Mapping it would count all of it as memory in use."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, rows: Tensor) -> None:
        self._kind = torch.empty((0, *rows.shape[1:]), dtype=rows.dtype)
        try:
            self._file.write(rows.contiguous().numpy().data if rows.numel() else b"")
            self._file.flush()
        except OSError as error:
            raise UserError(
                f"Cannot keep the decoded samples in {tempfile.gettempdir()} ({error.strerror}). "
                "Set TMPDIR to a larger disk."
            ) from error

    def take(self, rows: Tensor) -> Tensor:
        taken = self._kind.new_empty((len(rows), *self._kind.shape[1:]))
        for row, into in zip(rows.tolist(), taken.numpy(), strict=True) if taken.numel() else ():
            self._file.seek(row * into.nbytes)
            self._file.readinto(into.data)
        return taken


class ChunkDataset:
    """`datasets` are read once, and then wait on disk. Their vectors have the layout of `body`."""

    def __init__(
        self, datasets: Iterable[Iterable[ChunkBatch]], body: Body, weights: Tensor | None = None
    ) -> None:
        """With `weights`, a step of a dataset is drawn in proportion to its own."""
        self._body, self._arrays = body, defaultdict[str, DiskArray](DiskArray)
        self.blanks: defaultdict[int, set[str]] = defaultdict(set)
        """For each camera, the head's first: the kinds of blank picture among the samples."""
        counts = [0]
        for batches in datasets:
            counts.append(counts[-1])
            for batch in batches:
                counts[-1] += len(batch.mask)
                for name, rows in batch.tensors.items():
                    self._arrays[name].append(rows)
                for camera, kinds in enumerate(batch.blanks()):
                    self.blanks[camera] |= kinds
        self._bounds = torch.tensor(counts).unique()
        # Each step has a stretch of a line, as long as its weight.
        lengths = torch.ones(len(self)) if weights is None else weights
        self._line = torch.cat([torch.zeros(1), lengths]).double().cumsum(0)

    def __len__(self) -> int:
        return int(self._bounds[-1])

    def sample(self, count: int, *, balanced: bool) -> ChunkBatch:
        """If `balanced`, every dataset is as likely as another."""
        bounds = self._line[self._bounds if balanced else [0, -1]]
        chosen = torch.randint(len(bounds) - 1, (count,))
        places = bounds[chosen].lerp(bounds[chosen + 1], torch.rand(count, dtype=torch.float64))
        return self.take(torch.searchsorted(self._line[1:-1], places, right=True))

    def reflect(self, batch: ChunkBatch) -> ChunkBatch:
        """Mirror every other sample from left to right, if the body is a point seen from above."""
        body, view = self._body, TopView.of(self._body, self._body.state_names)
        is_point = {*body.action_names} == {*body.state_names} and len(body.state_names) == 2
        if not (view and is_point and batch.maps is None):
            return batch
        frames, state, actions = batch.frames.clone(), batch.state.clone(), batch.actions.clone()
        frames[::2] = frames[::2].flip(2)
        for values, names in ((state, body.state_names), (actions, body.action_names)):
            values[::2, ..., view.columns(names)[0]].neg_().add_(view.width)
        return replace(batch, frames=frames, state=state, actions=actions)

    def spread(self, count: int) -> Tensor:
        """At most `count` rows, evenly from the first to the last."""
        return torch.linspace(0, len(self) - 1, min(count, len(self)), dtype=torch.float64).long()

    @property
    def action_bounds(self) -> Tensor:
        """The least and the most of each component, in all the chunks."""
        blocks = (self.columns(rows, "actions")[0] for rows in torch.arange(len(self)).split(4096))
        low, high = torch.stack([bounds_of(each.flatten(0, 1)) for each in blocks], 1)
        return torch.stack([low.amin(0), high.amax(0)])

    def take(self, rows: Tensor) -> ChunkBatch:
        return ChunkBatch(**{name: array.take(rows) for name, array in self._arrays.items()})

    def columns(self, rows: Tensor, *names: str) -> list[Tensor]:
        """Some of a batch's fields, without reading the others."""
        return [self._arrays[name].take(rows) for name in names]
