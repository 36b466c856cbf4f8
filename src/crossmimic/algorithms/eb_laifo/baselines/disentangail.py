"""DisentanGAIL: the discriminator reads a code that may say little about which side it is from."""

import math

import torch
from torch import Tensor, nn

from crossmimic.algorithms.eb_laifo.baselines.laifo import LAIFO_AUG
from crossmimic.algorithms.eb_laifo.buffers import (
    PRIORS,
    ImitationBatch,
    Latents,
    Source,
    StackRequest,
    varied,
)
from crossmimic.algorithms.eb_laifo.config import ImitationSettings, Method
from crossmimic.algorithms.eb_laifo.privileged import StatePredictor
from crossmimic.algorithms.eb_laifo.reward import (
    AdversarialReward,
    PixelReward,
    RewardUpdate,
    side_by_side,
)
from crossmimic.models.encoders import ENCODERS
from crossmimic.models.perception import PERCEPTIONS

DISENTANGAIL = Method(
    {**LAIFO_AUG.defaults, "reward_model": f"{__name__}:DisentangledReward"}, needs_priors=True
)

# Bits that a code may hold about its side: while the behaviours differ, and where they do not.
_MAIN_BITS, _PRIOR_BITS = 0.99, 0.001
# Updates after which the first bound's weight is adjusted.
_ROUND = 100
_SIDES: tuple[Source, ...] = "agent", "expert", *PRIORS


class DisentangledReward(PixelReward):
    updates: Tensor
    round_bits: Tensor
    main_weight: Tensor

    def __init__(self, state_dim: int, settings: ImitationSettings) -> None:
        super().__init__(state_dim, settings)
        perception, dim = PERCEPTIONS[settings.perception], settings.latent_dim
        self.encoder = ENCODERS[settings.encoder](
            settings.stack * perception.channels, settings.size, 2 * dim, perception.scale
        )
        predicts = state_dim and settings.state_weight and settings.state_reward
        self.predictor = StatePredictor(state_dim, settings) if predicts else None
        self._true_state = bool(predicts and settings.true_state_reward)
        self.discriminator = AdversarialReward(2 * (state_dim if predicts else dim), settings)
        self.main, self.prior = Information(dim), Information(dim)

        self.log_prior_weight = nn.Parameter(torch.zeros(()))
        self.register_buffer("main_weight", torch.tensor(0.5))
        self.register_buffer("updates", torch.zeros((), dtype=torch.int64))
        self.register_buffer("round_bits", torch.zeros(()))

        own = min(settings.seen_batch, settings.batch) if self._true_state else settings.batch
        counts = own, settings.expert_batch, *[settings.expert_batch // 2] * 2
        view = varied(settings.augment_reward)
        self.requests = {
            f"coded_{side}": StackRequest(side, count, view)
            for side, count in zip(_SIDES, counts, strict=True)
        }

    def forward(self, batch: ImitationBatch, latents: Latents) -> RewardUpdate:
        states = batch.states
        encoded = (self._encode(batch.stacks[name]) for name in self.requests)
        means, codes = zip(*encoded, strict=True)
        main_bits, main_loss = self.main(codes[0], codes[1])
        prior_bits, prior_loss = self.prior(codes[2], codes[3])
        prior_weight = self.log_prior_weight.detach().exp().clamp(min=1e-3)
        loss = main_loss + prior_loss + self._main_weight(main_bits.detach()) * main_bits
        loss = loss + prior_weight * prior_bits
        loss = loss + self.log_prior_weight * (_PRIOR_BITS - prior_bits.detach())

        features, judged = list(codes), means[0]
        if self.predictor is not None:
            loss = loss + self._settings.state_weight * self.predictor.loss(codes[0], states)
            with torch.no_grad():
                features = [self.predictor(each) for each in means]
            judged = states if self._true_state else features[0]
        own, shown, *priors = map(side_by_side, features)
        error, metrics = self.discriminator.loss(torch.cat([own, *priors]), shown)
        with torch.no_grad():
            rewards = self.discriminator(side_by_side(judged))
        return RewardUpdate(
            loss + error, metrics | {"bits": main_bits, "prior_bits": prior_bits}, rewards
        )

    def _encode(self, pair: Tensor) -> tuple[Tensor, Tensor]:
        """The codes' means, and a draw of them."""
        mean, raw = self.encoder.read(pair.flatten(0, 1)).unflatten(0, (2, -1)).chunk(2, -1)
        return mean, mean + 0.5 * raw.exp() * torch.randn_like(mean)

    def _main_weight(self, bits: Tensor) -> Tensor:
        self.updates += 1
        self.round_bits += bits / _ROUND
        over = self.updates % _ROUND == 0
        change = (self.round_bits > _MAIN_BITS).int() - (self.round_bits < _MAIN_BITS / 2).int()
        self.main_weight.mul_(1.5 ** (change * over)).clamp_(1e-4, 5)
        self.round_bits *= ~over
        return self.main_weight.clone()


class Information(nn.Module):
    """Two networks' Donsker-Varadhan bounds on the bits that codes hold about their side."""

    denominators: Tensor

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.scorers = nn.ModuleList(
            nn.Sequential(
                nn.Linear(dim, 32), nn.Tanh(), nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, 2)
            )
            for _ in range(2)
        )
        self.register_buffer("denominators", torch.ones(2))

    def forward(self, first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
        """The larger bound, which trains the codes alone, and a loss for the networks alone."""
        sides = first.flatten(0, -2), second.flatten(0, -2)
        joint, apart = self._means([each.detach() for each in sides], frozen=False)
        self.denominators.lerp_(apart.detach(), 0.01)
        loss = (apart / self.denominators.clone() - joint).sum()
        joint, apart = self._means(list(sides), frozen=True)
        return ((joint - apart.log()).max() / math.log(2)).clamp(min=0), loss

    def _means(self, sides: list[Tensor], *, frozen: bool) -> tuple[Tensor, Tensor]:
        """Of each network's scores for the true side, and of their exponentials for either."""
        scores = []
        for scorer in self.scorers:
            weights = {name: w.detach() if frozen else w for name, w in scorer.named_parameters()}
            scores.append(torch.func.functional_call(scorer, weights, torch.cat(sides)).float())
        first, second = torch.stack(scores).split([len(each) for each in sides], 1)
        joint = (first[..., 0].mean(1) + second[..., 1].mean(1)) / 2
        return joint, (first.exp().mean((1, 2)) + second.exp().mean((1, 2))) / 2
