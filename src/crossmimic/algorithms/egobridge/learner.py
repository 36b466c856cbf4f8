"""Behaviour cloning on every domain at once, with a loss that aligns their features."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from crossmimic.algorithms.egobridge.alignment import AlignmentLoss, DiscrepancyLoss
from crossmimic.algorithms.egobridge.config import CotrainSettings
from crossmimic.algorithms.egobridge.parts import parts_of
from crossmimic.core.errors import UserError, unknown_name
from crossmimic.core.types import Metrics, Tree
from crossmimic.data.chunks import ChunkBatch, ChunkDataset
from crossmimic.models.chunk_policy import ChunkPolicy
from crossmimic.models.devices import compiled, precision
from crossmimic.models.optimizers import restore_optimizer, snapshot_optimizer
from crossmimic.models.parts import find_part
from crossmimic.models.soap import Soap
from crossmimic.models.transformer import DecoderHead
from crossmimic.training import distributed

# The share of the updates over which a late alignment fades in.
_FADE = 0.1
_ANGLE_WEIGHT = 0.5
# One sample in so many.
_UNPROMPTED = 4


class CotrainLearner:
    def __init__(
        self, policy: ChunkPolicy, domains: Sequence[ChunkDataset], settings: CotrainSettings
    ) -> None:
        self._domains, self._settings = domains, settings
        self.policy = policy.to(settings.device)
        self._trained = copy.deepcopy(policy) if settings.average_power else policy
        self._alignment, self._parts = alignment_loss(settings), parts_of(settings)
        self._weights = [each for each in self._trained.parameters() if each.requires_grad]
        self._compiled_predict = compiled(self.predict, settings)

        soap = settings.optimizer == "soap"
        options = settings.learning_rate, settings.weight_decay
        plain = [each for each in self._weights if each.ndim == 1 or not soap]
        self._optimizers: dict[str, torch.optim.Optimizer] = {
            "adamw": torch.optim.AdamW(
                plain,
                options[0],
                (0.9, 0.99 if soap else 0.999),
                weight_decay=options[1],
                fused=settings.device != "meta",
            )
        }
        if soap:
            self._optimizers["soap"] = Soap(
                (w for w in self._weights if w.ndim > 1),
                *options,
                stacked=settings.policy == "ensemble",
            )

    def update(self, step: int) -> dict[str, Tensor]:
        settings, weight = self._settings, self._alignment_weight(step)
        self._trained.train()
        if step < settings.first_steps:
            with precision(settings):
                losses = _means(self._parts.first_losses(self._trained, self.sample()))
        else:
            batches = self.sample(sources=not settings.first_steps)
            losses = self.losses(batches, align=weight > 0)
        self._trained.eval()
        # Cloning is already the mean of the target's and the sources' losses.
        factors = {"target": 0, "source": 0, "alignment": weight}
        terms = [factor * loss for name, loss in losses.items() if (factor := factors.get(name, 1))]
        self.find_gradients(torch.stack(terms).sum())
        self._descend(step)
        return {f"{name}_loss": loss.detach() for name, loss in losses.items()}

    def sample(self, *, sources: bool = True) -> list[ChunkBatch]:
        """This process's share of a batch, of equal size from each domain."""
        settings, domains = self._settings, self._domains if sources else self._domains[:1]
        count = settings.batch // len(domains) // distributed.size()
        target, *others = (
            domain.sample(count, balanced=settings.balance_datasets).to(settings.device)
            for domain in domains
        )
        if settings.reflect_sources:
            others = [*map(ChunkDataset.reflect, domains[1:], others)]
        return [*map(self._forgetting_prompts, (target, *others))]

    def _forgetting_prompts(self, batch: ChunkBatch) -> ChunkBatch:
        """Some samples lose their task, so that the policy also acts without a prompt."""
        if not (tasks := len(self.policy.spec.inputs.tasks)):
            return batch
        state = batch.state.clone()
        state[_UNPROMPTED - 1 :: _UNPROMPTED, -tasks:] = torch.nan
        return replace(batch, state=state)

    def losses(self, batches: Sequence[ChunkBatch], *, align: bool) -> dict[str, Tensor]:
        """Of every process's batches together, since transport is no sum over samples."""
        with precision(self._settings):
            predicted = self._compiled_predict(batches)
            own = predicted[0][: len(batches[0].mask)]
            added = _means(self._parts.target_losses(self._trained, batches[0], own))
        features, known, errors = (
            [*map(distributed.joined, each.chunk(len(batches)))] for each in predicted
        )
        target, *sources = map(self._cloning, errors, known)
        losses = {"cloning": torch.stack([target, *sources]).mean(), **added}
        if sources:
            losses |= {"target": target, "source": torch.stack(sources).mean()}
        if sources and align and self._alignment is not None:
            losses["alignment"] = self._align(self._alignment, features, batches)
        return losses

    def predict(self, batches: Sequence[ChunkBatch]) -> tuple[Tensor, Tensor, Tensor]:
        """The features, whether each action is known, and its error."""
        policy = self._trained
        pairs = zip(policy.units, batches, strict=False)
        chunks = torch.cat([units.actions(batch.actions, batch.state) for units, batch in pairs])
        known = chunks.isfinite() & torch.cat([each.mask for each in batches])[..., None]
        frames, wrists = torch.cat([each.sights[0] for each in batches]), batches[0].sights[1]
        features = policy.features(frames, wrists, dict(enumerate(b.state for b in batches)))
        return features.float(), known, policy.head.errors(features, chunks.nan_to_num())

    def find_gradients(self, loss: Tensor) -> None:
        for each in self._weights:
            each.grad = None
        loss.backward()
        distributed.sum_gradients(self._weights)

    def _cloning(self, errors: Tensor, known: Tensor) -> Tensor:
        head = self._trained.head
        if not isinstance(head, DecoderHead):
            return masked_mean(errors, known)
        turning = masked_mean(errors, known & head.angles)
        return masked_mean(errors, known & ~head.angles) + _ANGLE_WEIGHT * turning

    def _align(
        self, loss: nn.Module, features: Sequence[Tensor], batches: Sequence[ChunkBatch]
    ) -> Tensor:
        """The mean of the target's loss with each source."""
        units = self._trained.units
        actions = [
            distributed.joined(each.for_pairing(batch.actions))
            for each, batch in zip(units, batches, strict=True)
        ]
        masks, gaps = [distributed.joined(batch.mask) for batch in batches], []
        for source in range(1, len(batches)):
            shared = (actions[each][..., units[source].own_actions] for each in (source, 0))
            gaps.append(loss(features[source], features[0], *shared, masks[source], masks[0]))
        return torch.stack(gaps).mean()

    def diagnose(self, metrics: Metrics) -> list[str]:
        weighted = self._settings.alpha * metrics.get("alignment_loss", 0)
        if weighted > 2 * metrics.get("cloning_loss", 0):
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

    def _descend(self, step: int) -> None:
        settings = self._settings
        if settings.gradient_clip:
            nn.utils.clip_grad_norm_(
                self._weights, settings.gradient_clip, foreach=settings.device != "meta"
            )
        for optimizer in self._optimizers.values():
            optimizer.param_groups[0]["lr"] = settings.learning_rate_at(step)
            optimizer.step()
        if settings.average_power:
            share = (step + 1) ** -settings.average_power
            with torch.no_grad():
                torch._foreach_lerp_(
                    [*self.policy.parameters()], [*self._trained.parameters()], share
                )
                torch._foreach_copy_([*self.policy.buffers()], [*self._trained.buffers()])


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
                reach=settings.reach or None,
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


def _means(losses: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: distributed.joined(each).mean() for name, each in losses.items()}


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return values.where(mask, 0).sum() / mask.sum().clamp(min=1)
