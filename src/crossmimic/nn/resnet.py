"""ResNet-18 as Diffusion Policy uses it: untrained at first, with group norm for batch norm."""

import torch
from torch import Tensor, nn

_WIDTHS = (64, 128, 256, 512)
_IMAGENET_MEAN, _IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class ResNetEncoder(nn.Module):
    """Frames and normalised state -> the picture's pooled features, joined with the state."""

    def __init__(self, state_dim: int) -> None:
        super().__init__()
        self.feature_dim = _WIDTHS[-1] + state_dim
        layers = [_conv(3, _WIDTHS[0], 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
        for before, width in zip((_WIDTHS[0], *_WIDTHS), _WIDTHS, strict=False):
            layers += [_Block(before, width), _Block(width, width)]
        self.layers = nn.Sequential(*layers)

    def forward(self, frames: Tensor, state: Tensor) -> Tensor:
        mean, spread = state.new_tensor([_IMAGENET_MEAN, _IMAGENET_SPREAD])
        pictures = ((frames / 255 - mean) / spread).permute(0, 3, 1, 2)
        return torch.cat([self.layers(pictures).mean((2, 3)), state], 1)


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.change = nn.Sequential(
            _conv(inputs, outputs, 3, stride), nn.ReLU(inplace=True), _conv(outputs, outputs, 3, 1)
        )
        self.skip = nn.Identity() if stride == 1 else _conv(inputs, outputs, 1, stride)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu(self.skip(maps) + self.change(maps))


def _conv(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    nn.init.kaiming_normal_(conv.weight, mode="fan_out", nonlinearity="relu")
    return nn.Sequential(conv, nn.GroupNorm(outputs // 16, outputs))
