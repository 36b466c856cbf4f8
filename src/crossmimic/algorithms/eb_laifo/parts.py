"""What a method may bring to the learner, besides a perception and a reward model on features."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import NamedTuple

from torch import Tensor, nn

from crossmimic.algorithms.eb_laifo.config import ImitationSettings
from crossmimic.algorithms.eb_laifo.streams import Stream

Stacks = Mapping[str, Tensor]


class Verdict(NamedTuple):
    loss: Tensor
    metrics: dict[str, Tensor]
    rewards: Tensor
    """One for each of the learner's `settings.batch` transitions."""


class PixelReward(nn.Module, ABC):
    """A reward model that sees for itself, and not through the policy's encoder."""

    streams: Mapping[str, Stream]

    def __init__(self, state_dim: int, settings: ImitationSettings) -> None:
        super().__init__()
        self._settings = settings

    @abstractmethod
    def forward(self, stacks: Stacks, states: Tensor) -> Verdict:
        """`states` are the learner's own, standardised: (2, batch, state_dim)."""


class RepresentationLoss(nn.Module, ABC):
    """One more loss on the policy's encoder."""

    streams: Mapping[str, Stream]

    def __init__(self, count: int, settings: ImitationSettings) -> None:
        super().__init__()

    @abstractmethod
    def forward(
        self, encode: Callable[[Tensor], Tensor], stacks: Stacks, latents: Tensor
    ) -> Tensor:
        """`latents` are those of the learner's first `count` transitions: (2, count, dim)."""
