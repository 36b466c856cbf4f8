"""Small building blocks."""

import torch
from torch import Tensor, nn


def mlp(inputs: int, width: int, outputs: int, *, layer_norm: bool) -> nn.Module:
    """Two hidden layers."""
    return orthogonal(
        nn.Sequential(
            nn.Linear(inputs, width),
            nn.LayerNorm(width) if layer_norm else nn.Identity(),
            nn.ReLU(inplace=True),
            nn.Linear(width, width),
            nn.ReLU(inplace=True),
            nn.Linear(width, outputs),
        )
    )


def orthogonal(network: nn.Module) -> nn.Module:
    """Give `network` orthogonal weights and zero biases."""
    for layer in network.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d):
            gain = nn.init.calculate_gain("relu") if isinstance(layer, nn.Conv2d) else 1
            nn.init.orthogonal_(layer.weight, gain)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
    return network


class Standardizer(nn.Module):
    """Scales vectors by the mean and spread of all the batches that it has observed."""

    count: Tensor
    mean: Tensor
    variance: Tensor

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros((), dtype=torch.int64))
        self.register_buffer("mean", torch.zeros(dim))
        self.register_buffer("variance", torch.ones(dim))

    def observe(self, batch: Tensor) -> None:
        self.count += 1
        self.mean.lerp_(batch.mean(0), 1 / self.count)
        self.variance.lerp_((batch - self.mean).square().mean(0), 1 / self.count)

    def forward(self, vectors: Tensor) -> Tensor:
        return ((vectors - self.mean) * (self.variance + 1e-6).rsqrt()).clamp(-10, 10)
