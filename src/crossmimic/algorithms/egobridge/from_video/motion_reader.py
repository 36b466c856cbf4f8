"""A network that tells where a body is from the events around a moment."""

import torch
from torch import Tensor, nn
from torch.nn import functional

AROUND = 2
"""It reads the events of this many ticks before the moment, and as many after."""

_CHANNELS, _POINTS, _CELL = 24, 4, 4


def colour_changes(frames: Tensor) -> Tensor:
    """uint8 (..., T, H, W, 3) -> uint8 (..., T - 1, H, W): the largest change among the colours.

    Neither its sign nor the colour is kept, since both depend on the look.
    """
    before, after = frames[..., :-1, :, :, :], frames[..., 1:, :, :, :]
    red, green, blue = (before.maximum(after) - before.minimum(after)).unbind(-1)
    return red.maximum(green).maximum(blue)


class MotionReader(nn.Module):
    """Events (batch, 2 * AROUND, H, W) -> `dim` numbers, and the log of their expected error."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.entry = nn.Conv2d(2 * AROUND, _CHANNELS, 4, stride=2, padding=1)
        self.blocks = nn.ModuleList(
            nn.Conv2d(_CHANNELS, _CHANNELS, 3, padding=reach, dilation=reach) for reach in (1, 2, 1)
        )
        self.votes = nn.Conv2d(_CHANNELS, 3 * _POINTS, 1)
        self.from_places = nn.Linear(2 * _POINTS, dim)
        self.from_looks = nn.Linear(_CHANNELS * _POINTS, dim, bias=False)
        self.doubt = nn.Sequential(
            nn.Linear((_CHANNELS + 1) * _POINTS, 32), nn.SiLU(), nn.Linear(32, 1)
        )
        nn.init.zeros_(self.from_looks.weight)

    def forward(self, events: Tensor) -> tuple[Tensor, Tensor]:
        pooled = functional.avg_pool2d(events, _CELL // 2)
        maps = self.entry(pooled.contiguous(memory_format=torch.channels_last)).relu()
        for block in self.blocks:
            maps = maps + block(maps).relu()
        logits, across, down = self.votes(maps).flatten(2).chunk(3, 1)
        weights, side = logits.softmax(-1), maps.shape[-1]
        centres = torch.arange(side, device=maps.device) - (side - 1) / 2
        rows, columns = torch.cartesian_prod(centres, centres).T
        votes = torch.stack([columns + across, rows + down], 2) * (4 / side)
        places = (weights[:, :, None] * votes).sum(-1)
        looks = (weights @ maps.flatten(2).mT).flatten(1)
        scatter = (weights * (votes - places[..., None]).square().sum(2)).sum(-1)
        clues = torch.cat([looks, (scatter + 1e-4).log()], 1).detach()
        values = self.from_places(places.flatten(1)) + self.from_looks(looks) / _CHANNELS
        return values, self.doubt(clues)[:, 0]
