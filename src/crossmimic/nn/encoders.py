"""From stacks of int8 planes (B, channels, size, size) to latents in (-1, 1)."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from crossmimic.nn.layers import orthogonal


class Encoder(nn.Module):
    """Convolutions, a linear layer, LayerNorm and tanh."""

    def __init__(self, channels: int, size: int, latent_dim: int, scale: float) -> None:
        super().__init__()
        self._scale = scale
        self.convolutions = self.build(channels)
        features = self._convolve(torch.zeros(1, channels, size, size, dtype=torch.int8))
        self.head = nn.Sequential(
            nn.Linear(features.shape[1], latent_dim), nn.LayerNorm(latent_dim), nn.Tanh()
        )
        orthogonal(self)

    def build(self, channels: int) -> nn.Module:
        """The convolutions of DrQ-v2, which the paper uses."""
        layers = [_relu_conv(channels, 32, 3, stride=2)]
        return nn.Sequential(*layers, *(_relu_conv(32, 32, 3) for _ in range(3)))

    def arrange(self, planes: Tensor) -> Tensor:
        return planes.contiguous(memory_format=torch.channels_last)

    def forward(self, planes: Tensor) -> Tensor:
        latents: Tensor = self.head(self._convolve(planes)).float()
        return latents

    def _convolve(self, planes: Tensor) -> Tensor:
        kind = planes.device.type
        mixed = torch.is_autocast_enabled(kind)
        inputs = self.arrange(planes).to(torch.get_autocast_dtype(kind) if mixed else torch.float32)
        maps: Tensor = self.convolutions(inputs if self._scale == 1 else inputs.mul_(self._scale))
        return maps.permute(0, 2, 3, 1).flatten(1)


class PatchEncoder(Encoder):
    """Starts from 4 by 4 patches, for about a fiftieth of the arithmetic."""

    def build(self, channels: int) -> nn.Module:
        return nn.Sequential(
            _relu_conv(16 * channels, 16, 1), _relu_conv(16, 32, 3, stride=2), _relu_conv(32, 32, 3)
        )

    def arrange(self, planes: Tensor) -> Tensor:
        batch, channels, size, _ = planes.shape
        # Moving a patch's row of four pixels as one int32 is four times as fast. ONNX cannot.
        word = torch.int8 if torch.onnx.is_in_onnx_export() else torch.int32
        words = planes if word == planes.dtype else planes.view(word)
        words = words.view(batch, channels, size // 4, 4, size // 4, -1)
        patches = words.permute(0, 2, 4, 1, 3, 5).flatten(3).contiguous()
        patches = patches if word == planes.dtype else patches.view(torch.int8)
        return patches.permute(0, 3, 1, 2)


def _relu_conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride), nn.ReLU(inplace=True))


ENCODERS: Mapping[str, type[Encoder]] = {"drq": Encoder, "patches": PatchEncoder}
