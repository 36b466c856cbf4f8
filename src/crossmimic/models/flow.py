"""A small head that draws action chunks by flow matching."""

import math

import torch
from torch import Tensor, nn

_FREQUENCIES = 4


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.change = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width)
        )

    def forward(self, hidden: Tensor) -> Tensor:
        changed: Tensor = hidden + self.change(hidden)
        return changed


class FlowHead(nn.Module):
    """Learns the velocity along straight lines from noise, at time 0, to chunks, at time 1."""

    def __init__(
        self, features: int, chunk: tuple[int, int], width: int, *, draws: int, steps: int
    ) -> None:
        super().__init__()
        self._chunk, self._draws, self._steps = chunk, draws, steps
        self.context = nn.Sequential(nn.Linear(features, width), nn.SiLU(), Residual(width))
        self.entry = nn.Linear(math.prod(chunk) + 2 * _FREQUENCIES, width)
        self.blocks = nn.Sequential(Residual(width), Residual(width))
        self.exit = nn.Linear(width, math.prod(chunk))

    def errors(self, features: Tensor, chunks: Tensor) -> Tensor:
        """Squared errors in the shape of `chunks`, (batch, steps, components)."""
        # An encoding costs more than the head does, so each serves several draws of noise.
        noise = torch.randn(self._draws, *chunks.shape, device=chunks.device)
        time = torch.rand(self._draws, len(chunks), 1, 1, device=chunks.device)
        velocity = self._velocity(self.context(features), torch.lerp(noise, chunks, time), time)
        return (velocity - (chunks - noise)).square().mean(0)

    def sample(self, features: Tensor, temperature: float) -> Tensor:
        context = self.context(features)
        chunks = temperature * torch.randn(len(features), *self._chunk, device=features.device)
        for step in range(self._steps):
            time = chunks.new_full((len(chunks), 1, 1), step / self._steps)
            chunks = chunks + self._velocity(context, chunks, time) / self._steps
        return chunks

    def _velocity(self, context: Tensor, chunks: Tensor, time: Tensor) -> Tensor:
        phases = time[..., 0] * torch.pi / 2 * 2 ** torch.arange(_FREQUENCIES, device=time.device)
        entered = self.entry(torch.cat([chunks.flatten(-2), phases.sin(), phases.cos()], -1))
        velocity: Tensor = self.exit(self.blocks(entered + context))
        return velocity.float().view(chunks.shape)
