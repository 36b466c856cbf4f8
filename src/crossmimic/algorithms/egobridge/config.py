"""The co-training learner's settings, and the presets and methods that choose among them."""

import math
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field

from crossmimic.core.chunk_settings import ChunkSettings
from crossmimic.core.errors import UserError
from crossmimic.core.settings import RunSettings, layered


class CotrainSettings(ChunkSettings, RunSettings):
    steps: int = Field(14_000, ge=1, le=10**9)
    """Updates to train for."""
    eval_every: int = Field(2000, ge=1)
    """Updates between the points of the learning curve."""
    eval_episodes: int = Field(4, ge=1)
    """Episodes per point of the learning curve, where there is an environment."""
    bfloat16: bool = False
    """Train in mixed precision where the hardware has instructions for it."""
    held_out: float = Field(0.1, ge=0, lt=1)
    """Without an environment: the share of the target's episodes that the policy is scored on."""

    only: str = ""
    """The target's episodes to use, such as 0-49,52. By default, all."""
    skip: str = ""
    """The target's episodes to leave out."""
    seconds: float = Field(0.0, ge=0, le=600)
    """What a robot's chunk lasts. At 0, its samples are the target's own steps."""
    hand_pace: float = Field(0.45, gt=0, le=100)
    """What a person's chunk lasts, as a share of that, since hands are quicker."""
    stem_weights: str = "imagenet"
    """What ResNet-18 starts from: imagenet, none, or a safetensors file."""

    batch: int = Field(64, ge=2, le=4096)
    """Samples per update, shared equally among the domains."""
    balance_datasets: bool = True
    """Within a domain, draw equally from each dataset, so that a small one is not drowned out."""
    reflect_sources: bool = True
    """Mirror half of a source's samples, if its body is a point that is seen from above."""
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

    use_sources: bool = True
    """Train on the source datasets too."""
    labeller_steps: int = Field(0, ge=0, le=10**9)
    """Above 0, sources may lack actions: a network learns for this many updates to infer them."""
    min_likeness: float = Field(0.68, ge=0, le=1)
    """A video that is less like the target's pictures than this gets no labels."""
    first_stage: float = Field(0.0, ge=0, lt=1)
    """For a method with two stages, such as mimicplay: the first one's share of the updates."""
    alignment: str = "ot"
    """The loss between domains: ot, mmd, none, or your own as module:Class."""
    pairing: Literal["dtw", "mse", "none"] = "dtw"
    """How ot finds each target sample's nearest source sample, by their actions."""
    alpha: float = Field(0.02, ge=0)
    """Weight of the alignment loss."""
    alignment_start: float = Field(0.3, ge=0, lt=1)
    """Above 0, alignment waits for this share of the updates, and then fades in."""
    discount: float = Field(0.5, ge=0, le=1)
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
    bandwidth: float = Field(1.0, gt=0)
    """Width of mmd's Gaussian kernel."""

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


# In any preset: SOAP would take hours over ResNet-18's wide matrices.
_FOR_RESNET = {"optimizer": "adamw", "learning_rate": 1e-4}

PRESETS: Mapping[str, Mapping[str, Any]] = {
    "fast": {},
    "paper": {
        "policy": "unet",
        "bfloat16": True,
        "width": 512,
        "executed": 8,
        "temperature": 1,
        "relative_actions": False,
        "steps": 130_000,
        "eval_every": 10_000,
        "save_seconds": 900,
        "balance_datasets": False,
        "reflect_sources": False,
        "warmup_steps": 500,
        "decay": "cosine",
        "weight_decay": 1e-6,
        "gradient_clip": 0,
        "average_power": 0.75,
        "alpha": 0.2,
        "alignment_start": 0,
        "normalize_features": False,
    },
    "smoke": {
        "steps": 20,
        "batch": 8,
        "width": 16,
        "eval_every": 10,
        "eval_episodes": 1,
        "background": False,
    },
}

# What --policy transformer changes in each preset.
TRANSFORMER: Mapping[str, Mapping[str, Any]] = {
    "fast": {
        "seconds": 2,
        "horizon": 32,
        "executed": 25,
        "width": 64,
        "batch": 32,
        "steps": 3000,
        "eval_every": 500,
        "bfloat16": True,
    },
    "paper": {
        "seconds": 2,
        "horizon": 100,
        "executed": 25,
        "size": 224,
        "width": 256,
        "depth": 16,
        "heads": 8,
        "dropout": 0.1,
        "smooth_below": 1,
        "stages": 4,
        "tune_stem": True,
        "halve_wrists": False,
        "steps": 120_000,
        "learning_rate": 5e-5,
        "decay": "linear",
        "weight_decay": 1e-4,
        "average_power": 0,
        "blur": 0.05,
        # The paper adds 0.7 of it to the sum of two domains' losses, and we take their mean.
        "alpha": 0.35,
    },
    "smoke": {
        "seconds": 2,
        "executed": 50,
        "size": 32,
        "stages": 1,
        "depth": 1,
        "stem_weights": "none",
    },
}

# And --policy ensemble.
ENSEMBLE: Mapping[str, Any] = {
    "seconds": 1.2,
    "horizon": 12,
    "size": 224,
    "stages": 1,
    "learning_rate": 6e-3,
    "steps": 7000,
    "eval_every": 1000,
    "warmup_steps": 100,
    "weight_decay": 0.2,
    "bfloat16": True,
}
_ENSEMBLE_SMOKE = {"size": 32, "members": 2, "depth": 1, "stem_weights": "none"}

_RIVAL = {"alignment": "none", "policy": "transformer"}

METHODS: Mapping[str, Mapping[str, Any]] = {
    "egobridge": {},
    "egobridge-video": {"labeller_steps": 2000},
    "cotrain": {"alignment": "none"},
    "target-only": {"alignment": "none", "use_sources": False},
    "ot": {"pairing": "none"},
    "mmd": {"alignment": "mmd"},
    "mse-ot": {"pairing": "mse"},
    "egomimic": {**_RIVAL, "design": "egomimic"},
    "mimicplay": {**_RIVAL, "design": "mimicplay", "first_stage": 0.5},
    "atm": {**_RIVAL, "design": "atm", "first_stage": 0.5},
}


def resolve(method: str, preset: str, overrides: Mapping[str, Any]) -> CotrainSettings:
    values = layered(PRESETS, preset, METHODS, method, overrides)
    if values.get("policy") == "transformer":
        values |= {**TRANSFORMER[preset], **overrides}
        if values.get("stem_weights") == "none":
            values.setdefault("tune_stem", True)
    if values.get("policy") == "ensemble":
        values = {**ENSEMBLE, **(_ENSEMBLE_SMOKE if preset == "smoke" else {}), **values}
        if values.get("tune_stem") or values.get("labeller_steps"):
            raise UserError(
                "The ensemble learns from recorded actions, on frozen features. For videos "
                "without actions, or for --tune-stem, give --policy transformer."
            )
    if preset == "smoke" and "labeller_steps" in values.keys() - overrides.keys():
        values["labeller_steps"] = PRESETS[preset]["steps"]
    settings = CotrainSettings.parse(values)
    if settings.design != (design := METHODS[method].get("design", "plain")):
        raise UserError(f"{method} has the design {design}. Choose another with --method.")
    if bool(settings.first_stage) != (staged := "first_stage" in METHODS[method]):
        cure = "two stages. Raise" if staged else "one stage. Leave out"
        raise UserError(f"{method} has {cure} --first-stage.")
    if settings.design != "plain" and (settings.labeller_steps or settings.perception != "rgb"):
        raise UserError(f"{settings.design} takes neither --labeller-steps nor --perception.")
    if settings.design != "plain" and settings.policy != "transformer":
        raise UserError(f"{settings.design} adds to the transformer. Leave out --policy.")
    trains_resnet = settings.tune_stem if settings.sees_whole else settings.policy == "unet"
    return CotrainSettings.parse(_FOR_RESNET | values) if trains_resnet else settings
