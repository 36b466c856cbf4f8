"""The network for real cameras: several small ones that share frozen features, and are averaged.

A hundred episodes are soon learned by heart. So each member sees the picture only through a few
attended places. In training it misses some of the patches, and whatever would tell it which episode
this is comes blurred: the light, the background, and where an idle joint rests.
"""

import math
from collections.abc import Mapping
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from crossmimic.core.chunk_settings import ChunkSettings
from crossmimic.models.normalizer import Normalizer
from crossmimic.models.resnet import WIDTHS, ResNet

_PATCHES = 8
"""At most, along a side."""
_COMPONENTS, _POINTS, _LOOKS = 64, 8, 8
_PATCH_DROPOUT, _FEATURE_NOISE = 0.4, 0.1
_EPISODE_NOISE, _MOST_EPISODE_NOISE, _MOST_EPISODES = 5, 2, 100
_SNAP = 0.3
"""In units of an action's spread: a plan this near to one of its modes is taken to mean it."""
# In units of each component's spread.
_STATE_NOISE, _MOST_NOISE = 0.2, 5


class Linears(nn.Module):
    """A linear layer for each member: (members, batch, inputs) -> (members, batch, outputs)."""

    def __init__(self, members: int, inputs: int, outputs: int) -> None:
        super().__init__()
        weight = (2 * torch.rand(members, inputs, outputs) - 1) / math.sqrt(max(inputs, 1))
        self.weight, self.bias = nn.Parameter(weight), nn.Parameter(torch.zeros(members * outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        members = len(self.weight)
        return torch.baddbmm(
            self.bias.view(members, 1, -1), inputs.expand(members, -1, -1), self.weight
        )


class Backbone(nn.Module):
    """Pictures -> (batch, patches, channels), by the first stages of ResNet-18, frozen."""

    def __init__(self, network: ChunkSettings) -> None:
        super().__init__()
        self.resnet = ResNet(network.stages, nn.BatchNorm2d).requires_grad_(False).eval()
        self.resnet.to(memory_format=torch.channels_last)
        side = math.ceil(network.size / 2 ** (network.stages + 1))
        self._pool = math.ceil(side / _PATCHES)
        self.shape = (side // self._pool) ** 2, WIDTHS[network.stages - 1]

    def train(self, mode: bool = True) -> Self:
        return self

    def forward(self, frames: Tensor) -> Tensor:
        return functional.avg_pool2d(self.resnet(frames.float()), self._pool).flatten(2).mT


class AttentionPool(nn.Module):
    """One camera's patches -> for each member, a few places and what they look like."""

    mean: Tensor
    whitening: Tensor
    places: Tensor
    episode_offsets: Tensor

    def __init__(self, patches: int, channels: int, members: int, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(patches, channels))
        self.register_buffer("whitening", torch.zeros(channels, _COMPONENTS))
        along = torch.linspace(-2, 2, math.isqrt(patches))
        self.register_buffer("places", torch.cartesian_prod(along, along), persistent=False)
        self.register_buffer("episode_offsets", torch.zeros(1, patches, 1), persistent=False)
        self.entry = Linears(members, _COMPONENTS, _COMPONENTS)
        self.position = nn.Parameter(0.3 * torch.randn(members * patches * _COMPONENTS))
        self.votes = Linears(members, _COMPONENTS, _POINTS + _LOOKS)
        self.exit = Linears(members, _POINTS * (_LOOKS + 2), width)

    def fit(self, maps: Tensor, episodes: int) -> None:
        """To samples that run evenly through so many episodes. A fitted whitening stays."""
        if not self.whitening.any():
            self._fit_whitening(maps)
        patches = (maps - self.mean) @ self.whitening
        parts = patches.tensor_split(min(episodes, len(maps), _MOST_EPISODES))
        offsets = torch.stack([each.mean(0) for each in parts]) - patches.mean(0)
        share = offsets.square().mean() / (patches.var(0, correction=0).mean() + 1e-9)
        # A moving camera gives little away, and in a still scene nothing else is to be seen.
        noise = _EPISODE_NOISE * share.minimum(1 - share)
        self.episode_offsets = noise.clamp(0, _MOST_EPISODE_NOISE) * offsets

    def _fit_whitening(self, maps: Tensor) -> None:
        """Take away what each patch always shows, and half whiten the rest."""
        self.mean = maps.float().mean(0)
        centred = (maps - self.mean).flatten(0, 1)
        variances, axes = torch.linalg.eigh((centred.T @ centred).double() / len(centred))
        scales = variances[-_COMPONENTS:].clamp(min=1e-3 * float(variances[-1]) + 1e-12).sqrt()
        # A camera in which next to nothing changes is muted, rather than its noise scaled up.
        usual, least = scales.mean(), 0.05 * float(self.mean.std()) + 1e-6
        gain = (usual / scales).sqrt() * usual / usual.clamp(min=least) ** 2
        self.whitening = (axes[:, -_COMPONENTS:] * gain).float()

    def forward(self, maps: Tensor) -> Tensor:
        members, (batch, count, _) = len(self.entry.weight), maps.shape
        kept: Tensor | slice = slice(None)
        if self.training:
            kept = torch.rand(count, device=maps.device).argsort()[int(_PATCH_DROPOUT * count) :]
        patches = (maps[:, kept] - self.mean[kept]) @ self.whitening
        if self.training:
            others = torch.randint(len(self.episode_offsets), (batch,), device=maps.device)
            amounts = torch.randn(batch, 1, 1, device=maps.device)
            patches = patches + amounts * self.episode_offsets[others][:, kept]
            gain, offset = torch.randn(2, batch, 1, _COMPONENTS, device=maps.device)
            patches = patches * (1 + _FEATURE_NOISE * gain) + _FEATURE_NOISE * offset
        hidden = self.entry(patches.flatten(0, 1)).unflatten(1, (batch, -1))
        hidden = hidden + self.position.view(members, 1, count, -1)[:, :, kept]
        votes = self.votes(hidden.relu_().flatten(1, 2)).unflatten(1, (batch, -1))
        logits, looks = votes.split([_POINTS, _LOOKS], -1)
        values = torch.cat([looks, self.places[kept].expand(members, batch, -1, -1)], -1)
        pooled: Tensor = self.exit((logits.mT.softmax(-1) @ values).flatten(2))
        return pooled


class EnsembleEncoder(nn.Module):
    """All bodies share the head camera's weights. Only body 0 has `wrists`."""

    noise: Tensor

    def __init__(self, state_dim: int, wrists: int, network: ChunkSettings) -> None:
        super().__init__()
        members, width = network.members, network.width
        self.backbone, self.state = Backbone(network), Linears(members, max(state_dim, 1), width)
        self.register_buffer("noise", torch.full((max(state_dim, 1),), _STATE_NOISE))
        self.cameras = nn.ModuleList(
            AttentionPool(*self.backbone.shape, members, width) for _ in range(1 + wrists)
        )
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(width, elementwise_affine=False),
                Linears(members, width, width),
                nn.GELU(),
                Linears(members, width, width),
            )
            for _ in range(network.depth)
        )

    def fit(self, maps: Tensor, normalizer: Normalizer, episodes: int) -> None:
        """`maps` are (samples, cameras, patches, channels)."""
        for camera, own in zip(self.cameras, maps.unbind(1), strict=True):
            assert isinstance(camera, AttentionPool)
            camera.fit(own, episodes)
        # Where a joint rests says only which episode this is, so the idler it is, the more noise.
        if (moved := normalizer.origins < len(normalizer.state_scale)).any():
            joints = normalizer.origins[moved]
            activity = normalizer.action_scale.mean(0)[moved] / normalizer.state_scale[joints]
            noise = _STATE_NOISE * activity.quantile(0.75) / activity
            self.noise[joints] = noise.clamp(_STATE_NOISE, _MOST_NOISE)

    def forward(self, frames: Tensor, wrists: Tensor, states: Mapping[int, Tensor]) -> Tensor:
        """`frames` and `wrists` are pictures, or what the backbone has made of them."""
        state = torch.cat([*states.values()])
        state = state if state.shape[1] else state.new_zeros(len(state), 1)
        if self.training:
            noise = torch.randn(len(self.state.weight), *state.shape, device=state.device)
            state = state + self.noise * noise
        hidden = self.state(state)
        for camera, seen in zip(self.cameras, (frames, *wrists.unbind(1)), strict=False):
            pooled = camera(self.backbone(seen) if seen.ndim == 4 else seen)
            hidden = hidden + functional.pad(pooled, (0, 0, 0, len(frames) - len(seen)))
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return functional.layer_norm(hidden, hidden.shape[-1:]).transpose(0, 1).flatten(1)


class EnsembleHead(nn.Module):
    """Each member learns by itself, by the L1 error."""

    weights: Tensor
    modes: Tensor

    def __init__(self, chunk: tuple[int, int], network: ChunkSettings) -> None:
        super().__init__()
        self.register_buffer("weights", torch.ones(chunk))
        self.register_buffer("modes", torch.full((2, *chunk), torch.inf))
        self.exit = Linears(network.members, network.width, math.prod(chunk))
        nn.init.zeros_(self.exit.weight)

    def fit(self, actions: Tensor, normalizer: Normalizer) -> None:
        # An error counts in units of its action's whole spread, so a resting joint's is small.
        spread = (actions - actions.nanmean((0, 1))).square().nanmean((0, 1)).sqrt()
        weights = (normalizer.action_scale / spread).nan_to_num(1, 1).clamp(max=1)
        self.weights = weights / weights.mean()
        modes = (
            _modes(actions[:, 0], spread)[:, None] - normalizer.action_centre
        ) / normalizer.action_scale
        self.modes = modes.where(normalizer.origins == len(normalizer.state_scale), torch.inf)

    def errors(self, features: Tensor, chunks: Tensor) -> Tensor:
        return self.weights * (self._members(features) - chunks).abs().mean(0)

    def sample(self, features: Tensor, temperature: float) -> Tensor:
        """There is no noise for `temperature` to scale."""
        chunks = self._members(features).mean(0)
        for mode in self.modes:
            chunks = mode.where((chunks - mode).abs() < _SNAP, chunks)
        return chunks

    def _members(self, features: Tensor) -> Tensor:
        hidden = features.unflatten(1, (len(self.exit.weight), -1)).transpose(0, 1)
        chunks: Tensor = self.exit(hidden).float().unflatten(2, self.weights.shape)
        return chunks


def _modes(actions: Tensor, spread: Tensor) -> Tensor:
    """(2, components): values at which a quarter of all `actions` sit, or else infinity.

    A velocity is often exactly 0, and a gripper either open or shut. A mean never quite is.
    """
    modes, actions = [], actions.clone()
    for _ in range(2):
        is_near = (actions[:, None] - actions).abs() <= spread / 50
        counts, rows = is_near.sum(1).max(0)
        modes.append(actions.gather(0, rows[None])[0].where(4 * counts >= len(actions), torch.inf))
        actions[(actions - modes[-1]).abs() <= 2 * _SNAP * spread] = torch.nan
    return torch.stack(modes)
