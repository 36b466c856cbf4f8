"""One body's demonstrations, ready to be drawn from: a frame, and the actions that follow it."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from crossmimic.core.types import Body
from crossmimic.data.dataset import Dataset
from crossmimic.ops.pictures import fit


@dataclass(frozen=True)
class Batch:
    """In real units and in the target's components. One that the body lacks is 0."""

    frames: Tensor
    """uint8, (batch, size, size, 3)."""
    state: Tensor
    """(batch, components)."""
    actions: Tensor
    """(batch, horizon, components). Past the episode's end, its last action repeats."""
    mask: Tensor
    """(batch, horizon), false past the episode's end."""

    def to(self, device: torch.device | str) -> "Batch":
        return Batch(**{name: tensor.to(device) for name, tensor in vars(self).items()})


class Windows:
    """Decodes every episode once. The frames wait in a temporary file, and not in memory."""

    def __init__(
        self,
        datasets: Sequence[Dataset],
        target: Body,
        size: int,
        horizon: int,
        on_episode: Callable[[], None] = lambda: None,
    ) -> None:
        self.body, self._target, self._ahead = datasets[0].body, target, torch.arange(horizon)
        states, actions = [], []
        with tempfile.TemporaryFile() as file:
            for dataset in datasets:
                camera = next(iter(dataset.cameras))
                for index in range(len(dataset)):
                    episode = dataset[index]
                    state, moves = map(torch.tensor, dataset.vectors(index, episode))
                    states.append(_by_name(state, self.body.state_names, target.state_names))
                    actions.append(_by_name(moves, self.body.action_names, target.action_names))
                    file.writelines(
                        fit(frame, size).tobytes() for frame in episode.observations[camera]
                    )
                    on_episode()
            file.flush()
            self._frames = np.memmap(file, np.uint8, "r").reshape(-1, size, size, 3)
        self.state, self.actions = torch.cat(states), torch.cat(actions)
        lengths = torch.tensor([len(each) for each in actions])
        self._last = (lengths.cumsum(0) - 1).repeat_interleave(lengths)
        self._bounds = torch.tensor([0, *(sum(each.lengths) for each in datasets)]).cumsum(0)

    def __len__(self) -> int:
        return len(self.actions)

    def sample(self, count: int, *, balanced: bool) -> Batch:
        """Every step is as likely as another or, if `balanced`, every dataset."""
        if not balanced:
            return self.take(torch.randint(len(self), (count,)))
        chosen = torch.randint(len(self._bounds) - 1, (count,))
        starts, stops = self._bounds[chosen], self._bounds[chosen + 1]
        return self.take(starts + torch.randint(2**62, (count,)) % (stops - starts))

    def reflect(self, batch: Batch) -> Batch:
        """Mirror every other sample from left to right, if the body is a point seen from above."""
        body, target, width = self.body, self._target, self.body.view_width
        if not (width and {*body.action_names} == {*body.state_names} == {"x", "y"}):
            return batch
        frames, state, actions = batch.frames.clone(), batch.state.clone(), batch.actions.clone()
        frames[::2] = frames[::2].flip(2)
        for values, names in ((state, target.state_names), (actions, target.action_names)):
            if "x" in names:
                values[::2, ..., names.index("x")].neg_().add_(width)
        return Batch(frames, state, actions, batch.mask)

    def spread(self, count: int) -> Tensor:
        """At most `count` rows, evenly from the first to the last."""
        return torch.linspace(0, len(self) - 1, min(count, len(self)), dtype=torch.float64).long()

    def take(self, rows: Tensor) -> Batch:
        frames = torch.from_numpy(self._frames.take(rows.numpy(), 0))
        return Batch(frames, self.state[rows], *self.chunks(rows))

    def chunks(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        ahead, last = rows[:, None] + self._ahead, self._last[rows, None]
        return self.actions[ahead.minimum(last)], ahead <= last


def _by_name(values: Tensor, names: Sequence[str], wanted: Sequence[str]) -> Tensor:
    padded = torch.nn.functional.pad(values, (0, 1))
    return padded[:, [names.index(name) if name in names else -1 for name in wanted]]
