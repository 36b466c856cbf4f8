"""Behaviour cloning on every domain at once, with a loss that aligns their features."""

import copy
import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from crossmimic.core.errors import UserError, unknown_name
from crossmimic.core.types import Metrics, Tree
from crossmimic.cotraining.alignment import AlignmentLoss, DiscrepancyLoss
from crossmimic.cotraining.settings import CotrainSettings
from crossmimic.data.windows import Batch, Windows
from crossmimic.nn.chunk_policy import ChunkPolicy
from crossmimic.nn.parts import find_part
from crossmimic.nn.soap import Soap
from crossmimic.nn.training import precision, restore_optimizer, snapshot_optimizer
from crossmimic.nn.transformer import DecoderHead

# The share of the updates over which a late alignment fades in.
_FADE = 0.1
_ANGLE_WEIGHT = 0.5


class CotrainLearner:
    def __init__(
        self, policy: ChunkPolicy, domains: Sequence[Windows], settings: CotrainSettings
    ) -> None:
        self._domains, self._settings = domains, settings
        self.policy = policy.to(settings.device)
        self._trained = copy.deepcopy(policy) if settings.average_power else policy
        self._alignment = alignment_loss(settings)
        self._weights = [each for each in self._trained.parameters() if each.requires_grad]

        soap = settings.optimizer == "soap"
        options = settings.learning_rate, settings.weight_decay
        plain = [each for each in self._weights if each.ndim == 1 or not soap]
        self._optimizers: dict[str, torch.optim.Optimizer] = {
            "adamw": torch.optim.AdamW(
                plain,
                options[0],
                (0.9, 0.99 if soap else 0.999),
                weight_decay=options[1],
                fused=True,
            )
        }
        if soap:
            self._optimizers["soap"] = Soap((w for w in self._weights if w.ndim > 1), *options)

    def update(self, step: int) -> Metrics:
        settings = self._settings
        self._trained.train()
        with precision(settings):
            losses = self.losses(self._alignment_weight(step) > 0)
        self._trained.eval()
        total = losses["cloning"] + self._alignment_weight(step) * losses.get("alignment", 0)
        metrics = {f"{name}_loss": loss.item() for name, loss in losses.items()}
        if math.isfinite(total.item()):
            self._descend(total, step)
        return metrics

    def losses(self, align: bool) -> dict[str, Tensor]:
        """On a fresh batch, of equal size from each domain."""
        policy, count = self._trained, self._settings.batch // len(self._domains)
        batches = [self._sample(domain, count) for domain in self._domains]
        pairs = zip(policy.units, batches, strict=True)
        chunks = torch.cat([units.actions(batch.actions, batch.state) for units, batch in pairs])
        known = chunks.isfinite() & torch.cat([each.mask for each in batches])[..., None]
        frames, wrists = torch.cat([each.frames for each in batches]), batches[0].wrists
        features = policy.features(frames, wrists, dict(enumerate(b.state for b in batches)))
        errors = policy.head.errors(features, chunks.nan_to_num())
        target, *sources = map(self._cloning, errors.split(count), known.split(count))
        losses = {"cloning": torch.stack([target, *sources]).mean()}
        if sources:
            losses |= {"target": target, "source": torch.stack(sources).mean()}
        if sources and align and self._alignment is not None:
            losses["alignment"] = self._align(self._alignment, features.split(count), batches)
        return losses

    def _cloning(self, errors: Tensor, known: Tensor) -> Tensor:
        head = self._trained.head
        if not isinstance(head, DecoderHead):
            return masked_mean(errors, known)
        turning = masked_mean(errors, known & head.angles)
        return masked_mean(errors, known & ~head.angles) + _ANGLE_WEIGHT * turning

    def _sample(self, domain: Windows, count: int) -> Batch:
        settings = self._settings
        batch = domain.sample(count, balanced=settings.balance_datasets)
        if settings.reflect_sources and domain is not self._domains[0]:
            batch = domain.reflect(batch)
        return batch.to(settings.device)

    def _align(
        self, loss: nn.Module, features: Sequence[Tensor], batches: Sequence[Batch]
    ) -> Tensor:
        """The mean of the target's loss with each source."""
        units, relative = self._trained.units, self._settings.relative_pairing
        actions = [
            each.for_pairing(batch.actions, batch.state, relative=relative)
            for each, batch in zip(units, batches, strict=True)
        ]
        gaps = []
        for source in range(1, len(batches)):
            shared = (actions[each][..., units[source].has_action] for each in (source, 0))
            masks = batches[source].mask, batches[0].mask
            gaps.append(loss(features[source], features[0], *shared, *masks))
        return torch.stack(gaps).mean()

    def diagnose(self, metrics: Metrics) -> list[str]:
        weighted = self._settings.alpha * metrics.get("alignment_loss", 0)
        if weighted > 2 * metrics["cloning_loss"]:
            return ["Alignment outweighs cloning, and may erase the features. Lower --alpha."]
        return []

    def snapshot(self) -> Tree:
        snapshot = {name: snapshot_optimizer(each) for name, each in self._optimizers.items()}
        return snapshot | {name: each.state_dict() for name, each in self._networks().items()}

    def restore(self, snapshot: Tree) -> None:
        for name, network in self._networks().items():
            network.load_state_dict(snapshot[name])
        for name, optimizer in self._optimizers.items():
            restore_optimizer(optimizer, snapshot.get(name, {}))

    def _networks(self) -> dict[str, nn.Module]:
        averaged = {} if self._trained is self.policy else {"trained": self._trained}
        return {"policy": self.policy, **averaged}

    def _alignment_weight(self, step: int) -> float:
        settings = self._settings
        faded = (step / settings.steps - settings.alignment_start) / _FADE
        return settings.alpha * (min(max(faded, 0), 1) if settings.alignment_start else 1)

    def _descend(self, loss: Tensor, step: int) -> None:
        settings = self._settings
        self._trained.zero_grad()
        loss.backward()
        if settings.gradient_clip:
            nn.utils.clip_grad_norm_(self._weights, settings.gradient_clip, foreach=True)
        for optimizer in self._optimizers.values():
            optimizer.param_groups[0]["lr"] = settings.learning_rate_at(step)
            optimizer.step()
        if settings.average_power:
            share = (step + 1) ** -settings.average_power
            trained = self._trained.state_dict()
            for name, average in self.policy.named_parameters():
                average.data.lerp_(trained[name], share)
            for name, statistic in self.policy.named_buffers():
                statistic.copy_(trained.get(name, statistic))


def alignment_loss(settings: CotrainSettings) -> nn.Module | None:
    match settings.alignment:
        case "none":
            return None
        case "mmd":
            return DiscrepancyLoss(
                bandwidth=settings.bandwidth, normalize=settings.normalize_features
            )
        case "ot":
            return AlignmentLoss(
                discount=settings.discount,
                blur=settings.blur,
                pairing=settings.pairing,
                gamma=settings.soft_dtw,
                normalize=settings.normalize_features,
                debias=settings.debias,
            )
    name = settings.alignment
    if ":" not in name:
        raise unknown_name("alignment", name, ("ot", "mmd", "none", "module:Class"))
    try:
        loss = find_part("alignment", name)()
    except TypeError as error:
        raise UserError(f"Cannot build {name} ({error}). Give its arguments defaults.") from error
    if any(weight.requires_grad for weight in loss.parameters()):
        raise UserError(f"{name} has weights, which would not be trained. Freeze or remove them.")
    return loss.to(settings.device)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return values.where(mask, 0).sum() / mask.sum().clamp(min=1)
