"""The small encoder: it finds points in the picture, and describes how they lie to one another.

Points are (x, y), measured from the picture's centre in quarters of its side.
"""

import torch
from torch import Tensor, nn

from crossmimic.models.colours import PATCH, PATCH_FEATURES, ColourPatches

CHANNELS, _POINTS, _TURNED_VIEWS = 32, 12, 2
# Ways shorter than about this are magnified, since contact turns on them.
_NEAR = 0.15


class KeypointFinder(nn.Module):
    def __init__(self, count: int) -> None:
        super().__init__()
        self.colours = ColourPatches()
        self.entry = nn.Linear(PATCH_FEATURES, CHANNELS, bias=False)
        self.first = nn.Sequential(*_activation())
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Conv2d(CHANNELS, CHANNELS, 3, padding=1), *_activation())
            for _ in range(2)
        )
        self.votes = nn.Linear(CHANNELS, 3 * count)
        self.to(memory_format=torch.channels_last)

    def points(self, frames: Tensor, cue: Tensor | None = None) -> Tensor:
        """Each patch votes for a place near it, so that a coarse grid gives fine positions.

        A `cue`, (batch, CHANNELS), says what to look for.
        """
        crops, corners = self._crop(frames)
        patches = self.entry(self.colours(crops))
        maps = self.first((patches - patches.mean((1, 2), keepdim=True)).permute(0, 3, 1, 2))
        if cue is not None:
            maps = maps + cue[..., None, None]
        for block in self.blocks:
            maps = maps + block(maps)
        votes = self.votes(maps.permute(0, 2, 3, 1).flatten(1, 2)).float().transpose(1, 2)
        logits, across, down = votes.chunk(3, 1)
        centres = PATCH * (torch.arange(maps.shape[-1], device=maps.device) + 0.5)
        rows, columns = (each.flatten() for each in torch.meshgrid(centres, centres, indexing="ij"))
        weights, side = logits.softmax(-1), frames.shape[1]
        x = (weights * (columns + PATCH / 2 * across)).sum(-1) + corners[:, :1]
        y = (weights * (rows + PATCH / 2 * down)).sum(-1) + corners[:, 1:]
        return (torch.stack([x, y], -1) - side / 2) * (4 / side)

    def _crop(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """One patch smaller: at random in training, and otherwise in the middle."""
        shape, side = (len(frames), 2), frames.shape[1] - PATCH
        if not self.training:
            middle = slice(PATCH // 2, PATCH // 2 + side)
            return frames[:, middle, middle], torch.full(shape, PATCH // 2, device=frames.device)
        corners = torch.randint(PATCH + 1, shape, device=frames.device)
        every_crop = frames.unfold(1, side, 1).unfold(2, side, 1).permute(0, 1, 2, 4, 5, 3)
        samples = torch.arange(len(frames), device=frames.device)
        return every_crop[samples, corners[:, 1], corners[:, 0]], corners


class KeypointEncoder(KeypointFinder):
    """Frames and normalised state -> features.

    `anchor` gives the state's columns that hold the robot's place in the picture, if any do.
    Points are described from there, and otherwise from the centre.
    """

    def __init__(self, state_dim: int, anchor: tuple[int, int] | None) -> None:
        super().__init__(_POINTS)
        self._anchor = anchor
        self.feature_dim = 6 * _POINTS * (1 + _TURNED_VIEWS) + state_dim

    def forward(self, frames: Tensor, state: Tensor) -> Tensor:
        points = self.points(frames)
        if self._anchor is not None:
            points = points - torch.stack([state[:, each] for each in self._anchor], 1)[:, None]
        links = points[:, ::2] - points[:, 1::2]
        ways = torch.cat([points, links], 1)
        ways = torch.cat([1.25 * ways, 2 * _direction(ways)], 1)
        # Seen along a link, a push looks the same however the object is turned.
        cosine, sine = _direction(links[:, :_TURNED_VIEWS, None]).unbind(-1)
        x, y = ways[:, None].unbind(-1)
        turned = torch.stack([x * cosine + y * sine, y * cosine - x * sine], -1)
        return torch.cat([ways.flatten(1), turned.flatten(1), state], 1)


def _direction(ways: Tensor) -> Tensor:
    return ways / (ways.square().sum(-1, keepdim=True).add(1e-12).sqrt() + _NEAR)


def _activation() -> list[nn.Module]:
    return [nn.GroupNorm(4, CHANNELS), nn.ReLU(inplace=True)]
