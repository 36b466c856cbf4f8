"""From opened datasets to a learner. Quick checks come before the decoding, which takes a while."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from gymnasium.spaces import Box

from crossmimic.algorithms.egobridge.config import CotrainSettings
from crossmimic.algorithms.egobridge.data import domains as grouping
from crossmimic.algorithms.egobridge.data.demonstrations import RETARGETED, Demonstrations
from crossmimic.algorithms.egobridge.data.limits import measure_limits
from crossmimic.algorithms.egobridge.data.pictures import picture_reader
from crossmimic.algorithms.egobridge.data.prompts import known_tasks
from crossmimic.algorithms.egobridge.data.rigging import find_origins, inputs, sample_trajectories
from crossmimic.algorithms.egobridge.fine_tuning import copy_weights
from crossmimic.algorithms.egobridge.from_video.domain import VideoDomain
from crossmimic.algorithms.egobridge.from_video.footage import VideoSource
from crossmimic.algorithms.egobridge.learner import CotrainLearner, alignment_loss
from crossmimic.algorithms.egobridge.policy import policy_class
from crossmimic.algorithms.egobridge.scoring.held_out import held_out_errors
from crossmimic.core.chunk_settings import ChunkSettings
from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.core.types import Tree
from crossmimic.data.chunks import ChunkDataset
from crossmimic.envs.scene import Env
from crossmimic.models.chunk_policy import ChunkPolicy, ChunkSpec
from crossmimic.models.ensemble import EnsembleEncoder, EnsembleHead
from crossmimic.models.resnet import ResNet
from crossmimic.report.domains import domain_distance
from crossmimic.training import console, distributed, loop, room
from crossmimic.training.evaluation import require_fit

SAMPLES_TO_COMPARE = 200
_SAMPLES_TO_NORMALIZE, _SAMPLES_FOR_FEATURES = 10_000, 1000
# Actions that stay within this share of their space, or leave it by ten times as much, are in
# other units.
_UNITS_MARGIN = 0.01


@dataclass(frozen=True)
class Prepared:
    settings: CotrainSettings
    """With the device that they come to."""
    learner: CotrainLearner
    datasets: list[ChunkDataset]
    held_out: ChunkDataset | None
    inferred: Tree
    """The labels of sources without actions."""

    def measure(self) -> Tree:
        policy, device = self.learner.policy, self.settings.device
        measured = held_out_errors(policy, self.held_out) if self.held_out else {}
        if len(self.datasets) > 1:
            samples = (it.take(it.spread(SAMPLES_TO_COMPARE)).to(device) for it in self.datasets)
            measured["domain_distance"] = domain_distance(policy, samples)
        return measured


def prepare(
    targets: Sequence[Demonstrations],
    sources: Sequence[Demonstrations | VideoSource],
    settings: CotrainSettings,
    scene: Env | None = None,
    earlier: ChunkPolicy | None = None,
    out: StrPath | None = None,
    inferred: Tree | None = None,
    *,
    resumes: bool = False,
) -> Prepared:
    """If this `resumes` the `earlier` policy, that one's inputs and outputs keep their meaning."""
    labelled = [each for each in sources if isinstance(each, Demonstrations)]
    footage = [each for each in sources if isinstance(each, VideoSource)]
    domains = grouping.group(targets, labelled, settings, earlier.spec.rigs if earlier else ())
    if settings.batch < (shares := (len(domains) + bool(footage)) * distributed.size()):
        raise UserError(f"--batch is less than {shares}, one per body and process. Raise it.")
    settings = loop.prepare(settings)
    alignment_loss(settings)
    first = domains[0][0]
    videos = VideoDomain(footage, first.rig.spec, settings) if footage else None
    rigs = [domain[0].rig.spec for domain in domains] + ([videos.rig] if videos else [])
    recorded = [each.source.dataset for each in domains[0]]
    if earlier and resumes:
        tasks, origins = earlier.spec.inputs.tasks, earlier.spec.origins
    else:
        tasks, origins = known_tasks(recorded), find_origins(rigs, settings)
    spec = ChunkSpec(
        network=ChunkSettings.among(settings.model_dump()),
        rigs=rigs,
        inputs=inputs(first.source, first.rig, settings).model_copy(update={"tasks": tasks}),
        origins=origins,
    )
    policy = policy_class(settings.design)(spec).eval()
    if out is not None:
        # A checkpoint has each weight, and two moments of it.
        room.require_disk(out, 3 * sum(each.nbytes for each in policy.parameters()))
    if settings.executed > policy.rig.steps and not settings.seconds:
        raise UserError("--executed is more than --horizon, the length of a chunk. Lower it.")
    if scene is not None:
        _require_fit(policy, scene, first)
    if earlier is None or len(spec.inputs.wrists) > len(earlier.spec.inputs.wrists):
        _load_stems(policy, settings)
    kept = copy_weights(earlier, policy) if earlier else set()

    domains[0], held = grouping.hold_out(domains[0], 0 if scene else settings.held_out, tasks)
    if not (scene or held) and settings.held_out:
        console.warn("The target has one episode a task, so none is held out to score the policy.")
    pictures = picture_reader(policy, settings)
    datasets = grouping.read_domains([*domains, *[held] * bool(held)], settings, tasks, pictures)
    held_out = datasets.pop() if held else None
    if videos:
        inferred = inferred or videos.label(datasets[0])
        datasets.append(videos.read(inferred, policy.normalizers[-1].layout))
    made = {
        body: [each.source.dataset for each in domain]
        for body, domain in enumerate(domains)
        if domain[0].source.dataset.format == RETARGETED
    }
    for body, (normalizer, own) in enumerate(zip(policy.normalizers, datasets, strict=True)):
        # Retargeted episodes are the target's own body, wherever it is to go.
        wide = datasets[next(iter(made), 0)] if body == 0 else own
        if body not in kept:
            normalizer.fit(*wide.columns(wide.spread(_SAMPLES_TO_NORMALIZE), "state", "actions"))
        normalizer.widen(own.action_bounds)
    if held_out:
        # No recorded action may be out of the policy's reach.
        policy.normalizers[0].widen(held_out.action_bounds)
    blanks, reached = [*datasets[0].blanks.values()], [*itertools.chain(*made.values())]
    policy.set_limits(measure_limits(recorded, rigs[0], blanks, reached))
    _fit_ensemble(policy, datasets[0], sum(len(each.source.dataset) for each in domains[0]))
    policy.fit(datasets[0])
    learner = CotrainLearner(policy, datasets, settings)
    return Prepared(settings, learner, datasets, held_out, inferred or {})


def _fit_ensemble(policy: ChunkPolicy, target: ChunkDataset, episodes: int) -> None:
    if isinstance(policy.encoder, EnsembleEncoder) and isinstance(policy.head, EnsembleHead):
        maps, actions = target.columns(target.spread(_SAMPLES_FOR_FEATURES), "maps", "actions")
        policy.encoder.fit(maps, policy.normalizers[0], episodes)
        policy.head.fit(actions, policy.normalizers[0])


def _load_stems(policy: ChunkPolicy, settings: CotrainSettings) -> None:
    if settings.has_backbone and settings.stem_weights != "none":
        for module in policy.modules():
            if isinstance(module, ResNet):
                module.load_weights(settings.stem_weights)


def _require_fit(policy: ChunkPolicy, scene: Env, target: grouping.Member) -> None:
    dataset = target.source.dataset
    require_fit(policy, scene, f"A policy from {dataset.path}")
    if dataset.fps != (rate := scene.metadata["render_fps"]):
        console.warn(f"{dataset.path} has {dataset.fps:g} steps a second, and --env {rate:g}.")
    assert isinstance(scene.action_space, Box)
    low, high = scene.action_space.low.ravel(), scene.action_space.high.ravel()
    actions = torch.cat(
        [trajectory.actions for trajectory in sample_trajectories(target.source, target.rig)]
    )
    least, most = actions.amin(0).numpy(), actions.amax(0).numpy()
    margin = _UNITS_MARGIN * (high - low)
    beyond = (least < low - 10 * margin) | (most > high + 10 * margin)
    if beyond.any() or (most - least < margin).all():
        raise UserError(
            f"The actions of {dataset.path} run from {least.min():g} to {most.max():g}, and those "
            f"of the environment from {low.min():g} to {high.max():g}. Store them in its units, "
            "or leave out --env."
        )
