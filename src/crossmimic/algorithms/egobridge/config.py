"""EgoBridge's settings and methods. `--help` reads this file, so it imports no PyTorch."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from crossmimic.algorithms.egobridge.presets import PRESETS, SMOKE, TIMING, Values
from crossmimic.core.chunk_settings import PLAIN, ChunkSettings, TransformerSettings
from crossmimic.core.errors import UserError, unknown_name
from crossmimic.core.registry import Registry
from crossmimic.core.settings import Checked, RunSettings

if TYPE_CHECKING:
    from crossmimic.algorithms.egobridge.policy import CotrainPolicy


class DataSettings(Checked):
    """The demonstrations."""

    use_sources: bool = True
    """Train on the source datasets too."""
    only: str = ""
    """The target's episodes to use, such as 0-49,52. By default, all."""
    skip: str = ""
    """The target's episodes to leave out."""
    seconds: float = Field(0.0, ge=0, le=600)
    """What a robot's chunk lasts. At 0, its samples are the target's own steps."""
    hand_pace: float = Field(0.45, gt=0, le=100)
    """What a person's chunk lasts, as a share of that, since hands are quicker."""
    held_out: float = Field(0.1, ge=0, lt=1)
    """Without an environment: the share of the target's episodes that the policy is scored on."""
    balance_datasets: bool = True
    """Within a domain, draw equally from each dataset, so that a small one is not drowned out."""
    target_share: float = Field(0.0, ge=0, lt=1)
    """Above 0, the target's share of each batch. Otherwise the domains share it equally."""
    sources_until: float = Field(1.0, gt=0, le=1)
    """The share of the updates that has the sources. Default: less for inferred labels of arms."""
    reflect_sources: bool = True
    """Mirror half of a source's samples, if its body is a point that is seen from above."""


class VideoSettings(Checked):
    """Sources without actions."""

    labeller_steps: int = Field(0, ge=0, le=10**9)
    """Above 0, sources may lack actions: a network learns for this many updates to infer them."""
    min_likeness: float = Field(0.68, ge=0, le=1)
    """A video that is less like the target's pictures than this gets no labels."""
    video_decoder: bool = False
    """The transformer learns those labels in a second decoder, which never acts. Default: arms."""


class AlignmentSettings(Checked):
    """Alignment of the domains."""

    alignment: str = "ot"
    """The loss between domains: ot, mmd, none, or your own as module:Class."""
    pairing: Literal["dtw", "mse", "none"] = "dtw"
    """How ot finds each target sample's nearest source sample, by their actions."""
    alpha: float = Field(0.02, ge=0)
    """Weight of the alignment loss."""
    alignment_start: float = Field(0.3, ge=0, lt=1)
    """Above 0, alignment waits for this share of the updates, and then fades in."""
    pair_discount: float = Field(0.5, ge=0, le=1)
    """Lambda: the factor on a pair's cost of transport."""
    blur: float = Field(0.01, gt=0)
    """The square root of the transport's epsilon."""
    reach: float = Field(0.0, ge=0, le=1000)
    """Above 0, transport is unbalanced: it neglects source samples further than about this."""
    soft_dtw: float = Field(0.0, ge=0)
    """Above 0, pair by soft-DTW with this smoothing."""
    debias: bool = False
    """Subtract half of each domain's cost of transport to itself."""
    normalize_features: bool = True
    """Align features in units of their spread, so that shrinking them does not pay."""


class OptimizerSettings(Checked):
    """The optimiser."""

    batch: int = Field(64, ge=2, le=4096)
    """Samples per update."""
    optimizer: Literal["soap", "adamw"] = "soap"
    """What trains the weight matrices. SOAP needs fewer updates, and suits narrow networks."""
    learning_rate: float = Field(3e-3, gt=0)
    """The step size at its peak."""
    warmup_steps: int = Field(200, ge=1)
    """Updates over which the step size rises."""
    decay: Literal["linear", "cosine"] = "linear"
    """How it then falls to 0: in a line over the last 70% of the updates, or along a cosine."""
    weight_decay: float = Field(0.05, ge=0)
    """Decoupled, as in AdamW."""
    gradient_clip: float = Field(1.0, ge=0)
    """Bound on the gradient's norm; 0 for none."""
    average_power: float = Field(0.0, ge=0, le=1)
    """Above 0, the policy is a moving average, which moves by updates to the minus this power."""
    first_stage: float = Field(0.0, ge=0, lt=1)
    """For a method with two stages, such as mimicplay: the first one's share of the updates."""
    stem_weights: str = "imagenet"
    """What ResNet-18 starts from: imagenet, none, or a safetensors file."""


class CotrainSettings(
    OptimizerSettings, AlignmentSettings, VideoSettings, DataSettings, ChunkSettings, RunSettings
):
    """Length and scoring."""

    steps: int = Field(14_000, ge=1, le=10**9)
    """Updates to train for."""
    eval_every: int = Field(2000, ge=1)
    """Updates between the points of the learning curve."""
    eval_episodes: int = Field(4, ge=1)
    """Episodes per point of the learning curve, where there is an environment."""
    bfloat16: bool = False
    """Train in mixed precision where the hardware has instructions for it."""

    @property
    def first_steps(self) -> int:
        return int(self.first_stage * self.steps)

    def learning_rate_at(self, step: int) -> float:
        """Each stage has a schedule of its own."""
        first = self.first_steps
        step, steps = (step, first) if step < first else (step - first, self.steps - first)
        left = 1 - step / steps
        share = min(left / 0.7, 1) if self.decay == "linear" else math.sin(math.pi / 2 * left) ** 2
        return self.learning_rate * share * min((step + 1) / self.warmup_steps, 1)


@dataclass(frozen=True)
class Method:
    """What an entry point in the group `crossmimic.cotrain_methods` names."""

    settings: Values = field(default_factory=dict)
    """Changes to the preset. Flags override them."""
    requires: Values = field(default_factory=dict)
    """Settings that no flag may change."""
    policy: "type[CotrainPolicy] | None" = None
    """Its own network and losses, if it has any."""


_BASELINES = "crossmimic.algorithms.egobridge.baselines"
METHODS = Registry[Method](
    "method",
    "crossmimic.cotrain_methods",
    {
        "egobridge": Method(),
        "egobridge-video": Method({"labeller_steps": 2000}),
        # The paper's ablations: Table 2 and appendix C.
        "cotrain": Method({"alignment": "none"}),
        "target-only": Method({"alignment": "none", "use_sources": False}),
        "ot": Method({"pairing": "none"}),
        "mse-ot": Method({"pairing": "mse"}),
        "mmd": f"{_BASELINES}.mmd:METHOD",
        "egomimic": f"{_BASELINES}.egomimic:METHOD",
        "mimicplay": f"{_BASELINES}.mimicplay:METHOD",
        "atm": f"{_BASELINES}.atm:METHOD",
    },
)

_QUICK_EPISODE_SECONDS = 4
_ARM_TEMPERATURE = 0.3
# One camera misjudges an arm's depth. So its videos teach only what to look at, and the robot's own
# episodes have the last word.
_FOR_GUESSED_ARMS = {"video_decoder": True, "sources_until": 0.6, "wrist_dropout": 0}
# SOAP would take hours over ResNet-18's wide matrices.
_TO_TRAIN_RESNET = {"optimizer": "adamw", "learning_rate": 1e-4}
_LARGEST_SMALL_PICTURE = 160


@dataclass(frozen=True)
class Target:
    """What the defaults depend on, of the robot's data."""

    picture: tuple[int, int]
    """The head camera's height and width."""
    cameras: int
    has_arms: bool
    fps: float
    episode_seconds: float = math.inf
    """The median."""
    action_dim: int = 2
    hand_tasks: int = 0
    """How many of its tasks are shown in video of a hand."""


def default_method(has_sources: bool, preset: str, given: Values) -> str:
    """Alignment has gained nothing that we can measure, so it has to be asked for."""
    if not has_sources:
        return "target-only"
    aligns = preset == "paper" or given.keys() & AlignmentSettings.model_fields.keys()
    return "egobridge" if aligns else "cotrain"


def choose_network(
    method: str, preset: str, given: Values, target: Target | None
) -> tuple[str, str]:
    """The network, and the reason for it. There is none if a flag or the method names it."""
    given = {**METHODS[method].settings, **given, **METHODS[method].requires}
    small = "unet" if preset == "paper" else "keypoints"
    if "policy" in given or target is None:
        return given.get("policy", small), ""
    height, width = target.picture
    cameras = f"{target.cameras} cameras" if target.cameras > 1 else "one camera"
    seen = f"the target has {cameras} of {width} by {height} pixels"
    if target.hand_tasks:
        return "waypoints", "a source is video of a hand"
    if target.has_arms:
        return "transformer", "the target's arms have known poses"
    # The small networks see one camera, and of that only the central square.
    if target.cameras == 1 and height == width <= _LARGEST_SMALL_PICTURE:
        return small, f"{seen}, which is small and square"
    if preset == "paper":
        return "transformer", f"{seen}, and this is the paper's network for real cameras"
    if given.get("labeller_steps"):
        return "transformer", f"{seen}, and the ensemble cannot learn from inferred actions"
    if own := sorted(given.keys() & TransformerSettings.model_fields.keys()):
        return "transformer", f"{seen}, and no other network has {flag(own[0])}"
    return "ensemble", f"{seen} and no mapped arm"


def resolve(
    method: str, preset: str, overrides: Values, target: Target | None = None
) -> CotrainSettings:
    """The preset's values for the network, changed by the data, the method and then the flags."""
    if not isinstance(chosen := METHODS[method], Method):
        raise UserError(f"The entry point of {method} must name a {__name__}.Method.")
    if preset not in PRESETS:
        raise unknown_name("preset", preset, PRESETS)
    required = {**chosen.requires, "design": method if chosen.policy else PLAIN}
    for name, value in required.items():
        if overrides.get(name, value) != value:
            raise UserError(f"The {name} of {method} is always {value}. Leave out {flag(name)}.")

    network, _ = choose_network(method, preset, overrides, target)
    values = {"policy": network, **PRESETS[preset].get(network, {})}
    if target and network == "ensemble":
        values["size"] = min(max(*target.picture, 32) // 8 * 8, values["size"])
    counts_steps = {"horizon", "executed"} & overrides.keys() and "seconds" not in values
    if target and preset == "fast" and network in TIMING and not counts_steps:
        values |= _timing(network, target)
    if target and target.action_dim > 2 and (network, preset) == ("keypoints", "fast"):
        # Noise frees a pusher that is stuck in the plane, but spoils an arm's grasp.
        values["temperature"] = _ARM_TEMPERATURE
    if target and target.hand_tasks and (network, preset) == ("waypoints", "fast"):
        values |= {name: target.hand_tasks * values[name] for name in ("steps", "eval_every")}
    values |= chosen.settings
    if not {**values, **overrides}.get("use_sources", True):
        # It makes the robot lean on the camera that sources have too. Alone, the robot only loses.
        values["wrist_dropout"] = 0
    if target and target.has_arms and {**values, **overrides}.get("labeller_steps"):
        values |= _FOR_GUESSED_ARMS
    if preset == "smoke" and values.get("labeller_steps"):
        values["labeller_steps"] = SMOKE["steps"]
    values |= {**overrides, **required}

    if network == "transformer" and values.get("stem_weights") == "none":
        values.setdefault("tune_stem", True)
    settings = CotrainSettings.parse(values)
    if network == "ensemble" and (settings.tune_stem or settings.labeller_steps):
        raise UserError(
            "The ensemble learns from recorded actions, on frozen features. For videos without "
            "actions, or for --tune-stem, give --policy transformer."
        )
    if bool(settings.first_stage) != (staged := "first_stage" in {*chosen.settings, *required}):
        cure = "two stages. Raise" if staged else "one stage. Leave out"
        raise UserError(f"{method} has {cure} --first-stage.")
    trains_resnet = network == "unet" or (network == "transformer" and settings.tune_stem)
    return CotrainSettings.parse(_TO_TRAIN_RESNET | values) if trains_resnet else settings


def _timing(network: str, target: Target) -> Values:
    """Chunks last as long at any frame rate. A task that is over sooner gets shorter ones."""
    pace = min(target.episode_seconds / _QUICK_EPISODE_SECONDS, 1)
    chunk, carried_out = (pace * each for each in TIMING[network])
    executed = min(max(round(carried_out * target.fps), 1), 256)
    return {"seconds": max(chunk, 2 * executed / target.fps), "executed": executed}


def flag(setting: str) -> str:
    return "--" + setting.replace("_", "-")
