"""Twin critics with clipped double Q-learning, as in TD3 and DrQ-v2."""

import copy

import torch
from torch import Tensor, nn

from crossmimic.core.settings import Settings
from crossmimic.nn.layers import mlp


class Critics(nn.Module):
    """`inputs` are whatever describes the world to the critics: a state or a latent."""

    def __init__(self, input_dim: int, action_dim: int, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        self.online = nn.ModuleList(
            mlp(input_dim + action_dim, settings.width, 1, layer_norm=settings.layer_norm)
            for _ in range(2)
        )
        self.target = copy.deepcopy(self.online).requires_grad_(False)

    def future(self, inputs: Tensor, actions: Tensor, noise: float) -> Tensor:
        """The target critics' pessimistic value of each of `actions`."""
        with torch.no_grad():
            return _values(self.target, inputs, self._smooth(actions, noise)).amin(0)

    def loss(self, inputs: Tensor, actions: Tensor, returns: Tensor) -> Tensor:
        return (_values(self.online, inputs, actions) - returns).square().mean(1).sum()

    def value(self, inputs: Tensor, actions: Tensor, noise: float) -> Tensor:
        """The mean pessimistic value of `actions`, for the actor to climb."""
        return _values(self.online, inputs, self._smooth(actions, noise)).amin(0).mean()

    def move_targets(self) -> None:
        with torch.no_grad():
            for target, online in zip(
                self.target.parameters(), self.online.parameters(), strict=True
            ):
                target.lerp_(online, self._settings.target_rate)

    def _smooth(self, actions: Tensor, noise: float) -> Tensor:
        bound = self._settings.noise_clip
        noisy = actions + (noise * torch.randn_like(actions)).clamp(-bound, bound)
        # The gradient passes through the clamp, so a saturated action can still be drawn back.
        return noisy + (noisy.clamp(-1, 1) - noisy).detach()


def n_step_returns(rewards: Tensor, mask: Tensor, future: Tensor, discount: float) -> Tensor:
    """Discount `rewards` (B, n) for as long as `mask` (B, n) is set, and `future` (B,) after."""
    weights = discount ** torch.arange(mask.shape[1], device=mask.device) * mask
    return (weights * rewards).sum(1) + discount ** mask.sum(1) * future


def _values(critics: nn.ModuleList, inputs: Tensor, actions: Tensor) -> Tensor:
    joined = torch.cat([inputs, actions], -1)
    return torch.stack([critic(joined).squeeze(-1).float() for critic in critics])
