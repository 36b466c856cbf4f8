"""PatchAIL: a discriminator judges each patch of the frames, and the reward is its mean logit."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from crossmimic.algorithms.eb_laifo.baselines.laifo import LAIFO_AUG
from crossmimic.algorithms.eb_laifo.buffers import ImitationBatch, Latents, StackRequest, varied
from crossmimic.algorithms.eb_laifo.config import ImitationSettings, Method
from crossmimic.algorithms.eb_laifo.reward import PixelReward, RewardUpdate, discrimination
from crossmimic.models.encoders import ENCODERS
from crossmimic.models.perception import PERCEPTIONS
from crossmimic.ops.patches import as_inputs

# The compiler cannot differentiate the backward pass in its gradient penalty.
PATCHAIL = Method(
    {**LAIFO_AUG.defaults, "reward_model": f"{__name__}:PatchReward", "compile": "never"}
)

# Each convolution's channels, kernel, stride and padding, by the side of the encoder's patches.
_LAYERS = {
    1: [(32, 4, 2, 1), (64, 4, 1, 1), (128, 4, 1, 1), (1, 4, 1, 1)],
    4: [(16, 1, 1, 0), (32, 3, 2, 0), (32, 3, 1, 0), (1, 1, 1, 0)],
}
# The mean weight of the first batch's rewards.
_WEIGHT = 1.3


class PatchReward(PixelReward):
    factor: Tensor

    def __init__(self, state_dim: int, settings: ImitationSettings) -> None:
        super().__init__(state_dim, settings)
        view, shown = varied(settings.augment_reward), settings.expert_batch
        self.requests = {
            "varied_agent": StackRequest("agent", min(shown, settings.batch), view),
            "varied_expert": StackRequest("expert", shown, view),
            "plain_agent": StackRequest("agent", settings.batch, "plain"),
            "plain_expert": StackRequest("expert", shown, "plain"),
        }
        perception, patch = PERCEPTIONS[settings.perception], ENCODERS[settings.encoder].patch
        self._scale = perception.scale
        channels, layers = 2 * settings.stack * perception.channels * patch**2, []
        for outputs, kernel, stride, padding in _LAYERS[patch]:
            layers.append(nn.Conv2d(channels, outputs, kernel, stride, padding))
            channels = outputs
        self.first, *rest = layers
        self.rest = nn.Sequential(*(step for layer in rest for step in (nn.LeakyReLU(0.2), layer)))
        self.register_buffer("factor", torch.zeros(()))

    def forward(self, batch: ImitationBatch, latents: Latents) -> RewardUpdate:
        stacks = batch.stacks
        own, shown = self._maps(stacks["varied_agent"]), self._maps(stacks["varied_expert"])
        error, metrics = discrimination(self._logits(own), self._logits(shown))
        loss = error + self._settings.penalty_weight * self._penalty(own, shown[: len(own)])
        with torch.no_grad():
            rewards = self._rewards(stacks["plain_agent"], stacks["plain_expert"])
        return RewardUpdate(loss, metrics, rewards)

    def _rewards(self, own: Tensor, shown: Tensor) -> Tensor:
        # A few at a time stay in the processor's cache.
        logits, typical = (
            torch.cat([self._logits(self._maps(part)) for part in each.split(32, 1)])
            for each in (own, shown)
        )
        likeness = similarity(logits, typical.mean(0))
        self.factor.copy_(torch.where(self.factor > 0, self.factor, _WEIGHT / likeness.mean()))
        return self.factor * likeness * logits.mean(1)

    def _penalty(self, own: Tensor, shown: Tensor) -> Tensor:
        """The first layer is linear: a mixture of its maps is the map of mixed pixels."""
        share = torch.rand(len(own), 1, 1, 1, device=own.device, dtype=own.dtype)
        mixed = torch.lerp(own, shown, share).detach().requires_grad_()
        logits = self._logits(mixed)
        (slopes,) = torch.autograd.grad(logits.sum(), mixed, create_graph=True)
        squares = self._squares_at_pixels(slopes)
        errors = (
            ((squares + 1e-12).sqrt() - 1) ** 2 if self._settings.penalty == "paper" else squares
        )
        return errors.sum() / logits.numel()

    def _squares_at_pixels(self, slopes: Tensor) -> Tensor:
        """Each sample's squared gradient at the pixels, from its gradient at the maps."""
        first = self.first
        if first.kernel_size == (1, 1):
            # The maps have far fewer channels than the pixels.
            weight = first.weight.flatten(1)
            squares = slopes * functional.conv2d(slopes, (weight @ weight.T)[..., None, None])
        else:
            _, _, stride, padding = _LAYERS[1][0]
            squares = functional.conv_transpose2d(slopes, first.weight, None, stride, padding) ** 2
        return squares.float().sum((1, 2, 3)).clamp(min=0)

    def _maps(self, pair: Tensor) -> Tensor:
        maps: Tensor = self.first(as_inputs(torch.cat(pair.unbind(), -1), self._scale))
        return maps

    def _logits(self, maps: Tensor) -> Tensor:
        """(batch, patches)."""
        logits: Tensor = self.rest(maps)
        return logits.flatten(1).float()


def similarity(logits: Tensor, typical: Tensor) -> Tensor:
    """exp(-KL) of each row's verdicts from the `typical` ones, both scaled to sum to 1."""
    own, usual = (functional.logsigmoid(each).log_softmax(-1) for each in (logits, typical))
    return (-(own.exp() * (own - usual)).sum(-1)).exp()
