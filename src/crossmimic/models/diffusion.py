"""Diffusion Policy's head: a UNet along the chunk's steps that tells the noise in it."""

import math

import torch
from torch import Tensor, nn

_LEVELS = 100
_KERNEL, _GROUPS, _LEVEL_FEATURES = 5, 8, 128


class DiffusionHead(nn.Module):
    """Chunks lie in [-1, 1], and their length is a multiple of 4."""

    signal: Tensor
    """The share of the chunk's variance that is left at each level, after 1 for no noise."""

    def __init__(self, features: int, chunk: tuple[int, int], width: int) -> None:
        super().__init__()
        self._chunk = chunk
        self.unet = _UNet(chunk[1], features, width)
        cosine = ((torch.linspace(0, 1, _LEVELS + 1) + 0.008) / 1.008 * torch.pi / 2).cos() ** 2
        kept = (cosine[1:] / cosine[:-1]).clamp(min=0.001)
        self.register_buffer("signal", torch.cat([torch.ones(1), kept.cumprod(0)]), False)

    def errors(self, features: Tensor, chunks: Tensor) -> Tensor:
        """Squared errors in the shape of `chunks`, (batch, steps, components)."""
        levels = torch.randint(1, _LEVELS + 1, (len(chunks),), device=chunks.device)
        signal, noise = self.signal[levels, None, None], torch.randn_like(chunks)
        noisy = signal.sqrt() * chunks + (1 - signal).sqrt() * noise
        errors: Tensor = (self.unet(noisy, levels, features) - noise).square()
        return errors

    def sample(self, features: Tensor, temperature: float) -> Tensor:
        chunks = temperature * torch.randn(len(features), *self._chunk, device=features.device)
        for level in range(_LEVELS, 0, -1):
            signal, next_signal = self.signal[level], self.signal[level - 1]
            noise = self.unet(chunks, chunks.new_full((len(chunks),), level), features)
            clean = ((chunks - (1 - signal).sqrt() * noise) / signal.sqrt()).clamp(-1, 1)
            # The posterior of "Denoising Diffusion Probabilistic Models", equation 7.
            kept = signal / next_signal
            mean = (
                next_signal.sqrt() * (1 - kept) * clean + kept.sqrt() * (1 - next_signal) * chunks
            )
            spread = ((1 - next_signal) / (1 - signal) * (1 - kept)).sqrt()
            chunks = mean / (1 - signal) + temperature * spread * torch.randn_like(chunks)
        return chunks


class _UNet(nn.Module):
    def __init__(self, components: int, features: int, width: int) -> None:
        super().__init__()
        self.level = nn.Sequential(
            nn.Linear(_LEVEL_FEATURES, 4 * _LEVEL_FEATURES),
            nn.Mish(),
            nn.Linear(4 * _LEVEL_FEATURES, _LEVEL_FEATURES),
        )

        def stage(inputs: int, outputs: int) -> nn.Module:
            return _Stage(inputs, outputs, _LEVEL_FEATURES + features)

        narrow, middle, wide = width, 2 * width, 4 * width
        self.down = nn.ModuleList([stage(components, narrow), stage(narrow, middle)])
        self.shorten = nn.ModuleList(ShortConv(each, each, 3, 2, 1) for each in (narrow, middle))
        self.bottom, self.turn = stage(middle, wide), stage(wide, wide)
        self.up = nn.ModuleList([stage(2 * wide, middle), stage(2 * middle, narrow)])
        self.lengthen = nn.ModuleList(
            nn.ConvTranspose1d(each, each, 4, 2, 1) for each in (middle, narrow)
        )
        self.exit = nn.Sequential(_conv(narrow, narrow), nn.Conv1d(narrow, components, 1))

    def forward(self, chunks: Tensor, levels: Tensor, features: Tensor) -> Tensor:
        rates = torch.logspace(0, -4, _LEVEL_FEATURES // 2, device=chunks.device)
        phases = levels[:, None] * rates
        context = torch.cat([self.level(torch.cat([phases.sin(), phases.cos()], 1)), features], 1)
        hidden, skips = chunks.transpose(1, 2), []
        for stage, shorten in zip(self.down, self.shorten, strict=True):
            skips.append(stage(hidden, context))
            hidden = shorten(skips[-1])
        skips.append(self.bottom(hidden, context))
        hidden = self.turn(skips[-1], context)
        # As in Diffusion Policy, the outermost skip goes unused.
        for stage, lengthen in zip(self.up, self.lengthen, strict=True):
            hidden = lengthen(stage(torch.cat([hidden, skips.pop()], 1), context))
        noise: Tensor = self.exit(hidden).transpose(1, 2).float()
        return noise


class _Stage(nn.Module):
    def __init__(self, inputs: int, outputs: int, context: int) -> None:
        super().__init__()
        self.first = _Modulated(inputs, outputs, context)
        self.second = _Modulated(outputs, outputs, context)

    def forward(self, hidden: Tensor, context: Tensor) -> Tensor:
        changed: Tensor = self.second(self.first(hidden, context), context)
        return changed


class _Modulated(nn.Module):
    """A residual block whose channels the context scales and shifts (FiLM)."""

    def __init__(self, inputs: int, outputs: int, context: int) -> None:
        super().__init__()
        self.before, self.after = _conv(inputs, outputs), _conv(outputs, outputs)
        self.modulation = nn.Sequential(nn.Mish(), nn.Linear(context, 2 * outputs))
        self.skip = nn.Identity() if inputs == outputs else ShortConv(inputs, outputs, 1)

    def forward(self, hidden: Tensor, context: Tensor) -> Tensor:
        scale, shift = self.modulation(context)[..., None].chunk(2, 1)
        changed: Tensor = self.skip(hidden) + self.after(scale * self.before(hidden) + shift)
        return changed


class ShortConv(nn.Conv1d):
    """For few steps and many channels, where a CPU is quicker at one matrix product."""

    def forward(self, hidden: Tensor) -> Tensor:
        if not hidden.is_cpu:
            return super().forward(hidden)
        (kernel,), (stride,) = self.kernel_size, self.stride
        windows = nn.functional.pad(hidden, 2 * (kernel // 2,)).unfold(2, kernel, stride)
        rows = windows.transpose(1, 2).flatten(2)
        return nn.functional.linear(rows, self.weight.flatten(1), self.bias).transpose(1, 2)


def _conv(inputs: int, outputs: int) -> nn.Module:
    conv = ShortConv(inputs, outputs, _KERNEL, padding="same")
    return nn.Sequential(conv, nn.GroupNorm(math.gcd(_GROUPS, outputs), outputs), nn.Mish())
