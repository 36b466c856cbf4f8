"""EgoBridge's real-robot network: stems, a trunk with context tokens, and an action decoder."""

import math
from collections.abc import Mapping, Sequence
from typing import Self

import torch
from torch import Tensor, nn

from crossmimic.core.chunk_settings import ChunkSettings
from crossmimic.models.attention import Attention, Block, learned_tokens
from crossmimic.models.augmentation import jittered, recoloured
from crossmimic.models.resnet import WIDTHS, ResNet

_QUERIES, _CONTEXT = 16, 8


class Stem(nn.Module):
    """Learned queries sum up any number of features."""

    def __init__(self, features: int, places: int, network: ChunkSettings) -> None:
        super().__init__()
        width = network.width
        self.entry, self.places = nn.Linear(features, width), learned_tokens(places, width)
        self.queries = learned_tokens(_QUERIES, width)
        self.attention = Attention(width, network.heads, width // 4)

    def forward(self, features: Tensor) -> Tensor:
        queries = self.queries.expand(len(features), -1, -1)
        tokens: Tensor = queries + self.attention(queries, self.entry(features) + self.places)
        return tokens


class CameraStem(nn.Module):
    def __init__(self, network: ChunkSettings, *, is_wrist: bool = False) -> None:
        super().__init__()
        self.resnet = ResNet(network.stages, nn.BatchNorm2d).requires_grad_(network.tune_stem)
        self.resnet.to(memory_format=torch.channels_last)
        self._tuned, self._halves = network.tune_stem, is_wrist and network.halve_wrists
        self._recoloured = network.recolour_wrists * is_wrist
        channels = WIDTHS[network.stages - 1]
        side = math.ceil(network.size / 2 ** (network.stages + 1 + self._halves))
        self.norm, self.stem = nn.LayerNorm(channels), Stem(channels, side**2, network)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.resnet.train(mode and self._tuned)
        return self

    def forward(self, frames: Tensor) -> Tensor:
        pictures = frames.float()
        if self._halves:
            pictures = nn.functional.avg_pool2d(pictures.movedim(-1, 1), 2).movedim(1, -1)
        if self.training and self._recoloured:
            # Ours: no other body has this camera, so no source shows it another object or room.
            pictures = recoloured(pictures, self._recoloured)
        maps = self.resnet(jittered(pictures) if self.training else pictures)
        tokens: Tensor = self.stem(self.norm(maps.flatten(2).transpose(1, 2)))
        return tokens


class TransformerEncoder(nn.Module):
    """All bodies share the head camera's stem. Those with a `state_dims` have their own for their
    state, and any state of the others passes through the target's.
    """

    def __init__(self, state_dims: Sequence[int], wrists: int, network: ChunkSettings) -> None:
        super().__init__()
        width, self._wrist_dropout = network.width, network.wrist_dropout
        self.head = CameraStem(network)
        self.wrists = nn.ModuleList(CameraStem(network, is_wrist=True) for _ in range(wrists))
        self.states = nn.ModuleDict(
            {str(body): Stem(dim, 1, network) for body, dim in enumerate(state_dims) if dim}
        )
        self.context, self.norm = learned_tokens(_CONTEXT, width), nn.LayerNorm(width)
        self.trunk = trunk(network.depth, network)

    def forward(
        self, frames: Tensor, wrists: Tensor, states: Mapping[int, Tensor], *advice: Tensor
    ) -> Tensor:
        """`frames` and further tokens of `advice` are those of the bodies in `states`, in turn.
        Only body 0 has `wrists`.
        """
        images = torch.cat([*advice, self.head(frames)], 1)
        seen, features = images.split([len(each) for each in states.values()]), []
        for (body, state), image in zip(states.items(), seen, strict=True):
            tokens = [self.context.expand(len(state), -1, -1), image]
            if state.shape[1]:
                stem = self.states[str(body) if str(body) in self.states else "0"]
                tokens.append(stem(state[:, None]))
            if body == 0:
                tokens += self._wrist_tokens(wrists)
            features.append(self.trunk(torch.cat(tokens, 1))[:, :_CONTEXT])
        context: Tensor = self.norm(torch.cat(features))
        return context.flatten(1).float()

    def _wrist_tokens(self, wrists: Tensor) -> list[Tensor]:
        tokens = [stem(wrists[:, index]) for index, stem in enumerate(self.wrists)]
        if not (self.training and self._wrist_dropout):
            return tokens
        # Ours: the target must also act by the head camera, which is all that a source teaches.
        kept = torch.rand(len(wrists), 1, 1, device=wrists.device) >= self._wrist_dropout
        return [each * kept for each in tokens]


class DecoderHead(nn.Module):
    """A learned token per step of the chunk attends to the context."""

    angles: Tensor

    def __init__(self, angles: Tensor, network: ChunkSettings) -> None:
        super().__init__()
        width, self._smooth_below = network.width, network.smooth_below
        self.register_buffer("angles", angles, persistent=False)
        self.steps = learned_tokens(network.horizon, width)
        self.blocks = nn.ModuleList(
            Block(width, network.heads, width // 4, network.dropout, listens=True)
            for _ in range(math.ceil(network.depth / 2))
        )
        self.norm, self.exit = nn.LayerNorm(width), nn.Linear(width, len(angles))

    def errors(self, features: Tensor, chunks: Tensor) -> Tensor:
        """Squared for angles and smooth L1 for the rest, in the shape of `chunks`."""
        predicted = self.sample(features, 0)
        smooth = nn.functional.smooth_l1_loss(
            predicted, chunks, reduction="none", beta=self._smooth_below
        )
        return (predicted - chunks).square().where(self.angles, smooth)

    def sample(self, features: Tensor, temperature: float) -> Tensor:
        """There is no noise for `temperature` to scale."""
        context = features.unflatten(1, (_CONTEXT, -1))
        tokens: Tensor = self.steps.expand(len(features), -1, -1)
        for block in self.blocks:
            tokens = block(tokens, context)
        chunks: Tensor = self.exit(self.norm(tokens))
        return chunks.float()


def trunk(depth: int, network: ChunkSettings) -> nn.Module:
    width, heads = network.width, network.heads
    return nn.Sequential(
        *(
            Block(width, heads, max(width // heads, 1), network.dropout, listens=False)
            for _ in range(depth)
        )
    )
