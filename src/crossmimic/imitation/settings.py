"""The imitation learner's settings, and the presets and methods that choose among them."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field

from crossmimic.core.errors import unknown_name
from crossmimic.core.settings import Settings, VisionSettings


class ImitationSettings(Settings, VisionSettings):
    """The defaults are the `fast` preset."""

    expert_batch: int = Field(48, ge=2, le=2**16)
    """The videos' transitions per update."""
    random_shift: int = Field(2, ge=0, le=16)
    """Training observations move by up to this many pixels."""

    reward_model: str = "crossmimic.imitation.adversarial:AdversarialReward"
    """The class that turns transitions into rewards, as module:Class."""
    reward: Literal["logit", "paper"] = "logit"
    """The discriminator's logit, or the paper's -log(1 - D)."""
    discriminator_width: int = Field(128, ge=1, le=2**14)
    """Width of the discriminator's two hidden layers."""
    discriminator_learning_rate: float = Field(3e-4, gt=0)
    """Adam's step size for the discriminator."""
    gradient_penalty: float = Field(10.0, ge=0)
    """Weight of the penalty on the discriminator's slope."""
    penalty_form: Literal["paper", "logit", "zero"] = "paper"

    state_weight: float = Field(3.0, ge=0)
    """Addition: the encoder learns to predict the learner's own simulator state."""
    state_critics: bool = True
    """Addition: the critics read that state instead of the latent."""
    state_reward: bool = True
    """Addition: the discriminator reads the predicted state instead of the latent."""
    inverse_weight: float = Field(1.0, ge=0)
    """Addition: the encoder learns to tell which actions the learner took."""
    cloning_weight: float = Field(3.0, ge=0)
    """Addition: the actor is drawn to the actions that the inverse model reads from the videos."""
    flip: float = 0.0
    drop: float = 0.0
    early: float = 0.0
    clone_decay: int = 0


PRESETS: Mapping[str, Mapping[str, Any]] = {"fast": {"steps": 150_000, "batch": 96, "noise_end": 0.2, "noise_steps": 30_000}}
METHODS: Mapping[str, Mapping[str, Any]] = {"eb-laifo": {}, "laifo": {"perception": "rgb"}}


def resolve(method: str, preset: str, overrides: Mapping[str, Any]) -> ImitationSettings:
    """The preset, changed by the method, changed by `overrides`."""
    if method not in METHODS:
        raise unknown_name("method", method, METHODS)
    if preset not in PRESETS:
        raise unknown_name("preset", preset, PRESETS)
    return ImitationSettings.parse({**PRESETS[preset], **METHODS[method], **overrides})
