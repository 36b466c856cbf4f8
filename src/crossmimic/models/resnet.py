"""ResNet-18, with the names of its published weights."""

from collections.abc import Callable
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from crossmimic.core.errors import UserError, first_line

WIDTHS = (64, 128, 256, 512)
_IMAGENET = "timm/resnet18.a1_in1k"
_IMAGENET_MEAN, _IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

Norm = Callable[[int], nn.Module]


class ResNet(nn.Module):
    """Pictures from 0 to 255, channels last -> feature maps after the first `stages` stages."""

    colours: Tensor

    def __init__(self, stages: int, norm: Norm) -> None:
        super().__init__()
        self.register_buffer("colours", torch.tensor([_IMAGENET_MEAN, _IMAGENET_SPREAD]), False)
        self.conv1, self.bn1 = _conv(3, WIDTHS[0], 7, 2), norm(WIDTHS[0])
        self._stages = [f"layer{number + 1}" for number in range(stages)]
        for name, before, width in zip(self._stages, (WIDTHS[0], *WIDTHS), WIDTHS, strict=False):
            blocks = _Block(before, width, norm), _Block(width, width, norm)
            self.add_module(name, nn.Sequential(*blocks))

    def forward(self, pictures: Tensor) -> Tensor:
        mean, spread = self.colours
        maps: Tensor = ((pictures / 255 - mean) / spread).permute(0, 3, 1, 2)
        maps = nn.functional.max_pool2d(_normed(self.conv1, self.bn1, maps), 3, 2, 1).relu_()
        for name in self._stages:
            maps = self.get_submodule(name)(maps)
        return maps

    def load_weights(self, source: str) -> None:
        """From `imagenet`, which is downloaded once, or from a safetensors file."""
        file = _download() if source == "imagenet" else Path(source)
        try:
            stored = safetensors.torch.load_file(file)
            self.load_state_dict({name: stored[name] for name in self.state_dict()})
        except (safetensors.SafetensorError, OSError, KeyError, RuntimeError) as error:
            raise UserError(
                f"{file} does not hold ResNet-18's weights ({first_line(error)}). Give "
                f"--stem-weights imagenet, none, or the model.safetensors of {_IMAGENET}."
            ) from error


class ResNetEncoder(nn.Module):
    """As Diffusion Policy has it: untrained at first, with group norm, pooled, beside the state."""

    def __init__(self, state_dim: int) -> None:
        super().__init__()
        self.feature_dim = WIDTHS[-1] + state_dim
        self.resnet = ResNet(len(WIDTHS), lambda width: nn.GroupNorm(width // 16, width))

    def forward(self, frames: Tensor, state: Tensor) -> Tensor:
        return torch.cat([self.resnet(frames).mean((2, 3)), state], 1)


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, norm: Norm) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.conv1, self.bn1 = _conv(inputs, outputs, 3, stride), norm(outputs)
        self.conv2, self.bn2 = _conv(outputs, outputs, 3, 1), norm(outputs)
        skip = (_conv(inputs, outputs, 1, stride), norm(outputs)) if stride > 1 else ()
        self.downsample = nn.Sequential(*skip)

    def forward(self, maps: Tensor) -> Tensor:
        change = _normed(self.conv2, self.bn2, _normed(self.conv1, self.bn1, maps).relu_())
        return torch.relu_(self.downsample(maps) + change)


def _normed(conv: nn.Conv2d, norm: nn.Module, maps: Tensor) -> Tensor:
    """A batch norm that no longer learns is folded into the convolution, which saves a pass."""
    if norm.training or not isinstance(norm, nn.BatchNorm2d):
        normed: Tensor = norm(conv(maps))
        return normed
    assert norm.running_mean is not None and norm.running_var is not None
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    weight, bias = conv.weight * scale[:, None, None, None], norm.bias - scale * norm.running_mean
    return nn.functional.conv2d(maps, weight, bias, conv.stride, conv.padding)


def _conv(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Conv2d:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    nn.init.kaiming_normal_(conv.weight, mode="fan_out", nonlinearity="relu")
    return conv


def _download() -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(_IMAGENET, "model.safetensors"))
    except Exception as error:  # Its errors have no common base, and differ by version.
        raise UserError(
            f"Cannot download {_IMAGENET} from Hugging Face ({first_line(error)}). Give its "
            "model.safetensors as --stem-weights, or train without: --stem-weights none."
        ) from error
