"""One update of EgoBridge: the paper's section 4.3 and Algorithm 1.

    L = L_BC(target and sources) + alpha L_OT(source features, target features)

The target is the robot, and a source is a person or another body. alignment.py has L_OT, and
models/chunk_policy.py the network. Comments that begin with "Ours" mark where we depart.
"""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from crossmimic.algorithms.egobridge.alignment import AlignmentLoss
from crossmimic.algorithms.egobridge.baselines.mmd import DiscrepancyLoss
from crossmimic.algorithms.egobridge.config import CotrainSettings
from crossmimic.algorithms.egobridge.policy import CotrainPolicy
from crossmimic.core.columns import VIDEO
from crossmimic.core.errors import UserError, unknown_name
from crossmimic.core.types import Metrics, Tree
from crossmimic.data.chunks import ChunkBatch, ChunkDataset
from crossmimic.models.devices import compiled, precision
from crossmimic.models.optimizers import restore_optimizer, snapshot_optimizer
from crossmimic.models.parts import find_part
from crossmimic.models.soap import Soap
from crossmimic.models.transformer import DecoderHead
from crossmimic.models.waypoints import WaypointEncoder
from crossmimic.training import distributed

# The share of the updates over which a late alignment fades in.
_FADE = 0.1
_ANGLE_WEIGHT, _WAYPOINT_WEIGHT = 0.5, 2
# One sample in so many.
_UNPROMPTED = 4


class CotrainLearner:
    """`domains` has the target's samples, and then each source's. Batches follow that order."""

    def __init__(
        self, policy: CotrainPolicy, domains: Sequence[ChunkDataset], settings: CotrainSettings
    ) -> None:
        self._domains, self._settings = domains, settings
        self.policy = policy.to(settings.device)
        # With `average_power`, `policy` is a moving average of the network that is trained.
        self._trained = copy.deepcopy(policy) if settings.average_power else policy
        self._video_decoder = _video_decoder(policy, settings)
        weights = nn.ModuleList(filter(None, [self._trained, self._video_decoder])).parameters()
        self._weights = [each for each in weights if each.requires_grad]
        self._optimizers = _optimizers(self._weights, settings)
        self._alignment = alignment_loss(settings)
        self._compiled_predict = compiled(self.predict, settings)

    def update(self, step: int) -> dict[str, Tensor]:
        settings, alpha = self._settings, self._alpha(step)
        self._trained.train()
        if step < settings.first_steps:  # Only a rival has two stages.
            with precision(settings):
                losses = _means(self._trained.first_stage_losses(self.sample()))
        else:
            is_early = step < settings.sources_until * settings.steps
            batches = self.sample(sources=is_early and not settings.first_steps)
            losses = self.losses(batches, align=alpha > 0)
        self._trained.eval()
        # Algorithm 1, lines 21-24: L = L_BC + alpha L_OT. Each domain's own loss is only logged.
        factors = {"alignment": alpha, "waypoint": _WAYPOINT_WEIGHT, "target": 0, "source": 0}
        terms = [factor * loss for name, loss in losses.items() if (factor := factors.get(name, 1))]
        self.find_gradients(torch.stack(terms).sum())
        self._step(step)
        return {f"{name}_loss": loss.detach() for name, loss in losses.items()}

    def sample(self, *, sources: bool = True) -> list[ChunkBatch]:
        """A batch from each domain, or this process's share of it."""
        settings, domains = self._settings, self._domains if sources else self._domains[:1]
        total, balanced = settings.batch // distributed.size(), settings.balance_datasets
        counts = [total // len(domains)] * len(domains)
        if settings.target_share and (rest := len(domains) - 1):
            own = min(max(round(settings.target_share * total), 1), total - rest)
            counts = [own, *[(total - own) // rest] * rest]
        target, *others = (
            domain.sample(count, balanced=balanced).to(settings.device)
            for domain, count in zip(domains, counts, strict=True)
        )
        if settings.reflect_sources:  # Ours.
            others = [*map(ChunkDataset.reflect, domains[1:], others)]
        return [*map(self._drop_prompts, (target, *others))]

    def losses(self, batches: Sequence[ChunkBatch], *, align: bool) -> dict[str, Tensor]:
        with precision(self._settings):
            predicted = self._compiled_predict(batches)
            target_features = predicted[0][: len(batches[0].mask)]
            auxiliary = _means(self._trained.auxiliary_losses(batches[0], target_features))
        # By domain, with every process's rows, since transport is no sum over samples.
        counts = [len(each.mask) for each in batches]
        features, known, errors = (
            [*map(distributed.joined, each.split(counts))] for each in predicted
        )
        target, *sources = map(self._cloning_loss, errors, known)
        # Ours: the mean over the samples, where the paper has the sum of its two.
        cloning = torch.stack(
            [n * each for n, each in zip(counts, (target, *sources), strict=True)]
        )
        losses = {"cloning": cloning.sum() / sum(counts), **auxiliary}
        if isinstance(self._trained.encoder, WaypointEncoder) and batches[0].labels.numel():
            losses["waypoint"] = self._waypoint_loss(features, batches)
        if sources:
            losses |= {"target": target, "source": torch.stack(sources).mean()}
        if sources and align and self._alignment is not None:
            losses["alignment"] = self._align(self._alignment, features, batches)
        return losses

    def predict(self, batches: Sequence[ChunkBatch]) -> tuple[Tensor, Tensor, Tensor]:
        """For all domains in turn: the features, whether each action is known, and its error."""
        policy = self._trained
        # Appendices D and E: each body has its own normalisation.
        pairs = zip(policy.normalizers, batches, strict=False)
        chunks = torch.cat([own.actions(batch.actions, batch.state) for own, batch in pairs])
        # Appendix B.1.2: a body supervises only what it has, as a person does position.
        known = chunks.isfinite() & torch.cat([each.mask for each in batches])[..., None]
        # Figure 2: one encoder f and one decoder for all bodies. Only the target has wrist cameras.
        frames, wrists = torch.cat([each.images[0] for each in batches]), batches[0].images[1]
        states = dict(enumerate(each.state for each in batches))
        features = policy.features(frames, wrists, states)
        return features.float(), known, self._errors(features, chunks.nan_to_num(), states)

    def _errors(self, features: Tensor, chunks: Tensor, states: Mapping[int, Tensor]) -> Tensor:
        policy, videos = self._trained, len(self._domains) - 1
        if self._video_decoder is None or videos not in states:
            return policy.errors(features, chunks, states)
        # Ours: guessed actions train the encoder, but not the decoder that acts.
        recorded = len(features) - len(states[videos])
        others = {body: state for body, state in states.items() if body != videos}
        own = policy.errors(features[:recorded], chunks[:recorded], others)
        return torch.cat([own, self._video_decoder.errors(features[recorded:], chunks[recorded:])])

    def _cloning_loss(self, errors: Tensor, known: Tensor) -> Tensor:
        """L_BC of one domain."""
        head = self._trained.head
        if not isinstance(head, DecoderHead):
            return _masked_mean(errors, known)
        # Appendix B.1.2: smooth L1 of position and gripper, plus half the angles' squared error.
        turning = _masked_mean(errors, known & head.angles)
        return _masked_mean(errors, known & ~head.angles) + _ANGLE_WEIGHT * turning

    def _waypoint_loss(self, features: Sequence[Tensor], batches: Sequence[ChunkBatch]) -> Tensor:
        """Ours, after "Motion Tracks": a retargeted episode says where in the picture it leads."""
        losses = []
        for own, batch in zip(features, batches, strict=True):
            if batch.labels.numel():
                waypoints = distributed.joined(batch.labels)
                misses = WaypointEncoder.misses(own, waypoints.nan_to_num())
                losses.append(_masked_mean(misses, waypoints.isfinite()))
        return torch.stack(losses).mean()

    def _align(
        self, loss: nn.Module, features: Sequence[Tensor], batches: Sequence[ChunkBatch]
    ) -> Tensor:
        """L_OT, Algorithm 1, lines 7-20: pair the chunks by DTW, and transport the features.

        It trains the encoder alone. Ours: with several sources, the mean over them.
        """
        normalizers = self._trained.normalizers
        actions = [
            distributed.joined(own.for_pairing(batch.actions))
            for own, batch in zip(normalizers, batches, strict=True)
        ]
        masks, losses = [distributed.joined(batch.mask) for batch in batches], []
        for source in range(1, len(batches)):
            shared = (actions[each][..., normalizers[source].own_actions] for each in (source, 0))
            losses.append(loss(features[source], features[0], *shared, masks[source], masks[0]))
        return torch.stack(losses).mean()

    def _alpha(self, step: int) -> float:
        """Ours: with `alignment_start`, it is 0 at first and then fades in."""
        settings = self._settings
        faded = (step / settings.steps - settings.alignment_start) / _FADE
        return settings.alpha * (min(max(faded, 0), 1) if settings.alignment_start else 1)

    def find_gradients(self, loss: Tensor) -> None:
        for each in self._weights:
            each.grad = None
        loss.backward()
        distributed.sum_gradients(self._weights)

    def _step(self, step: int) -> None:
        settings = self._settings
        if settings.gradient_clip:
            nn.utils.clip_grad_norm_(self._weights, settings.gradient_clip, foreach=True)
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

    def _drop_prompts(self, batch: ChunkBatch) -> ChunkBatch:
        """Ours: some samples lose their task, so that the policy also acts without a prompt."""
        if not (tasks := len(self.policy.spec.inputs.tasks)):
            return batch
        state = batch.state.clone()
        state[_UNPROMPTED - 1 :: _UNPROMPTED, -tasks:] = torch.nan
        return replace(batch, state=state)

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
        videos = {"video_decoder": self._video_decoder} if self._video_decoder else {}
        return {"policy": self.policy, **averaged, **videos}


def _video_decoder(policy: CotrainPolicy, settings: CotrainSettings) -> DecoderHead | None:
    is_wanted = settings.video_decoder and policy.bodies[-1].name == VIDEO
    head = policy.head
    return copy.deepcopy(head).train() if is_wanted and isinstance(head, DecoderHead) else None


def alignment_loss(settings: CotrainSettings) -> nn.Module | None:
    match settings.alignment:
        case "none":
            return None
        case "mmd":
            return DiscrepancyLoss(normalize=settings.normalize_features)
        case "ot":
            return AlignmentLoss(
                discount=settings.pair_discount,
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


def _optimizers(
    weights: list[nn.Parameter], settings: CotrainSettings
) -> dict[str, torch.optim.Optimizer]:
    """The paper's AdamW. Ours: or SOAP for the matrices, and AdamW for the rest."""
    rate, decay = settings.learning_rate, settings.weight_decay
    if settings.optimizer == "adamw":
        return {"adamw": torch.optim.AdamW(weights, rate, weight_decay=decay, fused=True)}
    vectors, matrices = [w for w in weights if w.ndim <= 1], [w for w in weights if w.ndim > 1]
    return {
        "adamw": torch.optim.AdamW(vectors, rate, (0.9, 0.99), weight_decay=decay, fused=True),
        "soap": Soap(matrices, rate, decay, stacked=settings.policy == "ensemble"),
    }


def _means(losses: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: distributed.joined(each).mean() for name, each in losses.items()}


def _masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return values.where(mask, 0).sum() / mask.sum().clamp(min=1)
