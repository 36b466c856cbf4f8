"""Twin critics with clipped double Q-learning, as in TD3 and DrQ-v2."""

import copy

import torch
from torch import Tensor, nn

from crossmimic.core.online_settings import OnlineSettings

# The bound on the noise that is added to actions inside an update.
_NOISE_CLIP = 0.3


class Critics(nn.Module):
    """`inputs` are whatever describes the world to the critics: a state or a latent."""

    def __init__(self, input_dim: int, action_dim: int, settings: OnlineSettings) -> None:
        super().__init__()
        self._settings = settings
        self.online = _Twins(input_dim + action_dim, settings.width, settings.layer_norm)
        self.target = copy.deepcopy(self.online).requires_grad_(False)

    def future(self, inputs: Tensor, actions: Tensor, noise: Tensor) -> Tensor:
        """The target critics' pessimistic value of each of `actions`."""
        with torch.no_grad():
            return self.target.values(inputs, self._smooth(actions, noise)).amin(0)

    def loss(self, inputs: Tensor, actions: Tensor, returns: Tensor) -> Tensor:
        return (self.online.values(inputs, actions) - returns).square().mean(1).sum()

    def value(self, inputs: Tensor, actions: Tensor, noise: Tensor) -> Tensor:
        """The mean pessimistic value of `actions`. Climbing it changes only what made them."""
        smooth = self._smooth(actions, noise)
        return self.online.values(inputs.detach(), smooth, frozen=True).amin(0).mean()

    def move_targets(self) -> None:
        with torch.no_grad():
            targets, online = [*self.target.parameters()], [*self.online.parameters()]
            torch._foreach_lerp_(targets, online, self._settings.target_rate)  # type: ignore[arg-type]

    def _smooth(self, actions: Tensor, noise: Tensor) -> Tensor:
        noisy = actions + (noise * torch.randn_like(actions)).clamp(-_NOISE_CLIP, _NOISE_CLIP)
        # The gradient passes through the clamp, so a saturated action can still be drawn back.
        return noisy + (noisy.clamp(-1, 1) - noisy).detach()


class _Twins(nn.Module):
    """Two perceptrons of two hidden layers, with one matrix product a layer for both."""

    def __init__(self, inputs: int, width: int, layer_norm: bool) -> None:
        super().__init__()
        self._layer_norm = layer_norm
        for layer, shape in enumerate([(inputs, width), (width, width), (width, 1)]):
            pair = torch.stack([nn.init.orthogonal_(torch.empty(shape)) for _ in range(2)])
            self.register_parameter(f"weight{layer}", nn.Parameter(pair))
            self.register_parameter(f"bias{layer}", nn.Parameter(torch.zeros(2, 1, shape[1])))

    def values(self, inputs: Tensor, actions: Tensor, *, frozen: bool = False) -> Tensor:
        """(2, batch)."""
        w0, b0, w1, b1, w2, b2 = [each.detach() if frozen else each for each in self.parameters()]
        hidden = torch.baddbmm(b0, torch.cat([inputs, actions], -1).expand(2, -1, -1), w0)
        if self._layer_norm:
            hidden = nn.functional.layer_norm(hidden, hidden.shape[-1:])
        hidden = torch.baddbmm(b1, hidden.relu_(), w1).relu_()
        return torch.baddbmm(b2, hidden, w2).squeeze(-1).float()


def n_step_returns(rewards: Tensor, mask: Tensor, future: Tensor, discount: float) -> Tensor:
    """Discount `rewards` (B, n) for as long as `mask` (B, n) is set, and `future` (B,) after."""
    weights = discount ** torch.arange(mask.shape[1], device=mask.device) * mask
    return (weights * rewards).sum(1) + discount ** mask.sum(1) * future
