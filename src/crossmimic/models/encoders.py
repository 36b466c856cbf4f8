"""From stacks of int8 planes (B, channels, size, size) to latents in (-1, 1)."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from crossmimic.models.layers import orthogonal
from crossmimic.ops.patches import as_inputs, in_patches

_AT_A_TIME = 32


class Encoder(nn.Module):
    """Convolutions, a linear layer, LayerNorm and tanh."""

    patch = 1
    """The side of the squares of pixels that are its first layer's places."""

    def __init__(self, channels: int, size: int, latent_dim: int, scale: float) -> None:
        super().__init__()
        self._scale = scale
        self.convolutions = self.build(channels)
        features = self._convolve(in_patches(torch.zeros(1, channels, size, size), self.patch))
        self.head = nn.Sequential(
            nn.Linear(features.shape[1], latent_dim), nn.LayerNorm(latent_dim), nn.Tanh()
        )
        orthogonal(self)

    def build(self, channels: int) -> nn.Module:
        """The convolutions of DrQ-v2, which the paper uses."""
        layers = [_relu_conv(channels, 32, 3, stride=2)]
        return nn.Sequential(*layers, *(_relu_conv(32, 32, 3) for _ in range(3)))

    def forward(self, planes: Tensor) -> Tensor:
        return self.read(in_patches(planes, self.patch))

    def read(self, patches: Tensor) -> Tensor:
        """`forward`, for planes that are in patches already."""
        # A CPU is quicker on as many samples at a time as its cache holds.
        most = _AT_A_TIME * self.patch**2
        parts = patches.split(most) if patches.is_cpu and len(patches) > most else [patches]
        latents: Tensor = torch.cat([self.head(self._convolve(part)) for part in parts]).float()
        return latents

    def _convolve(self, patches: Tensor) -> Tensor:
        maps: Tensor = self.convolutions(as_inputs(patches, self._scale))
        return maps.permute(0, 2, 3, 1).flatten(1)


class PatchEncoder(Encoder):
    """Starts from 4 by 4 patches, for about a fiftieth of the arithmetic."""

    patch = 4

    def build(self, channels: int) -> nn.Module:
        return nn.Sequential(
            _relu_conv(16 * channels, 16, 1), _relu_conv(16, 32, 3, stride=2), _relu_conv(32, 32, 3)
        )


def _relu_conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride), nn.ReLU(inplace=True))


ENCODERS: Mapping[str, type[Encoder]] = {"drq": Encoder, "patches": PatchEncoder}
