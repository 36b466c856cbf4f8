"""The imitation learner's settings, and the presets and methods that choose among them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import Field, PositiveFloat, field_validator

from crossmimic.core.errors import UserError, unknown_name
from crossmimic.core.online_settings import Framing, OnlineSettings, VisionSettings
from crossmimic.core.registry import Registry
from crossmimic.core.settings import Checked


class TaskSettings(Checked):
    """What the policy reads, and what it is rewarded for."""

    sensors: tuple[str, ...] = ()
    """The entries of the observation that the policy reads too. Default: the environment's."""
    sees_whole: bool = False
    """See all of an oblong simulator, not its central square. Default: unless videos are square."""
    task_weight: float = Field(0.0, ge=0)
    """Weight of the task's own reward, unless the environment sets one."""
    task_reward: str = "reward"
    """Which that is: `reward`, or a number in each step's info. Naming one sets the weight to 1."""
    task_knee: float = Field(0.0, ge=0)
    """Addition: above 0, a bonus that rises steeply up to this reward makes small gains count."""
    video_weight: float = Field(1.0, ge=0)
    """Weight of the reward that comes from the videos."""
    progress_share: float = Field(0.0, ge=0, le=1)
    """Addition: the share of it that is for progress along them. The rest is the reward model's."""

    @field_validator("sensors", mode="before")
    @classmethod
    def _one_or_more(cls, names: Any) -> Any:
        return (names,) if isinstance(names, str) else names


class RewardSettings(Checked):
    """The reward that is learned from the videos."""

    reward_model: str = "crossmimic.algorithms.eb_laifo.reward:AdversarialReward"
    """The class that turns transitions into rewards, as module:Class."""
    reward: Literal["logit", "paper"] = "logit"
    """Addition: the discriminator's logit is the reward, not the paper's -log(1 - D)."""
    penalty: Literal["flat", "paper"] = "flat"
    """Addition: the penalty draws the logit's slope to 0, not the probability's slope to 1."""
    penalty_weight: float = Field(1.0, ge=0)
    """Weight of the discriminator's gradient penalty."""
    discriminator_width: int = Field(128, ge=1, le=2**14)
    """Width of the discriminator's two hidden layers."""
    discriminator_learning_rate: float = Field(3e-4, gt=0)
    """Adam's step size for the discriminator."""
    expert_batch: int = Field(32, ge=2, le=2**16)
    """The videos' transitions per update."""
    swap_background: bool = False
    """Addition: the videos get the simulator's still events. Default: for a static camera."""
    failure_cost: float = Field(0.0, ge=0)
    """Addition: the reward lost a decision, for ever, by ending in under half a video's time."""
    goal_bonus: float = Field(0.0, ge=0)
    """Addition: that gained by a later ending, if endings look like the videos' last moments."""
    start_share: float = Field(0.3, ge=0, le=1)
    """Addition: the share of the videos' transitions that is drawn from their starts."""
    start_fade_steps: int = Field(120_000, ge=1)
    """Steps over which that share, and a guided teacher's cloning, fall to 0."""


class PrivilegedSettings(Checked):
    """Learning from the simulator's own state, where it offers one."""

    state_weight: float = Field(3.0, ge=0)
    """Addition: weight with which the encoder learns to predict the learner's own state."""
    state_critics: bool = True
    """Addition: the critics read that state, not the latent, and so do not train the encoder."""
    state_reward: bool = True
    """Addition: the discriminator reads the predicted state, not the latent. Needs state_weight."""
    true_state_reward: bool = True
    """Addition: rewards are read off the true state, not the predicted. Needs state_reward."""
    teacher_weight: float = Field(3.0, ge=0)
    """Addition: weight with which the policy copies an actor on the state. Needs state_critics."""
    teacher_share: float = Field(0.75, ge=0, le=1)
    """The share of episodes that it plays. In the rest, the policy learns to mend its errors."""
    teacher_noise: float = Field(0.0, ge=0)
    """Noise on the standardised state that it learns to act on, as the policy sees no better."""
    student_learning_rate: float = Field(0.0, ge=0)
    """Above 0, the step size of a policy that copies one. Copying bears larger steps than Eq. 3."""
    saturation_weight: float = Field(0.0, ge=0)
    """Weight that draws that teacher back from actions so near a limit that it stops learning."""
    student_weight: float = Field(0.0, ge=0)
    """Weight that draws that teacher towards the policy, so that it stays possible to copy."""
    guided: bool = False
    """Addition: it also learns from the videos' transitions. Not with a task's reward."""
    restart_share: float = Field(0.0, ge=0, le=1)
    """Addition: the share of short episodes that begin as a video's frame shows. MuJoCo only."""
    seen_batch: int = Field(32, ge=2, le=2**16)
    """Addition: with a teacher, only this many of the learner's transitions pass the encoder."""


class AuxiliarySettings(Checked):
    """Further losses, which need no state."""

    inverse_weight: float = Field(1.0, ge=0)
    """Addition: weight with which the encoder learns to tell its own actions."""
    cloning_weight: float = Field(3.0, ge=0)
    """Addition, with no teacher: weight of cloning the actions so read from the videos."""
    best_share: float = Field(0.0, ge=0, le=1)
    """Addition: the share of a batch from the learner's best episodes, whose actions it clones."""
    representation_loss: str = ""
    """One more loss on the encoder, as module:Class."""


class AugmentationSettings(Checked):
    """How training observations are varied."""

    random_shift: int = Field(2, ge=0, le=16)
    """Training observations move by up to this many pixels."""
    augment_control: bool = False
    """The actor and the critics see augmented colours, in place of that shift."""
    augment_reward: bool = False
    """The reward model does."""
    augmentation: Literal["colour", "brightness"] = "colour"
    """What that changes. The paper gives its rivals brightness where only the light differs."""
    brightness_range: tuple[PositiveFloat, PositiveFloat] = Field((1, 4), title="LEAST MOST")
    """The factors of the brightness augmentation."""


class ImitationSettings(
    AugmentationSettings,
    AuxiliarySettings,
    PrivilegedSettings,
    RewardSettings,
    TaskSettings,
    Framing,
    VisionSettings,
    OnlineSettings,
):
    """An "addition" is something that `fast` does and the paper does not."""


_PAPER_LOSSES: Mapping[str, Any] = {
    "task_knee": 0,
    "progress_share": 0,
    "best_share": 0,
    "failure_cost": 0,
    "goal_bonus": 0,
    "swap_background": False,
    "reward": "paper",
    "penalty": "paper",
    "penalty_weight": 10,
    "state_weight": 0,
    "state_critics": False,
    "state_reward": False,
    "true_state_reward": False,
    "teacher_weight": 0,
    "inverse_weight": 0,
    "cloning_weight": 0,
}

_FAST: Mapping[str, Any] = {
    "steps": 250_000,
    "batch": 96,
    "cooldown": 0.3,
    "update_every": 4,
    "discount": 0.97,
    "learning_rate": 7e-4,
    "target_rate": 0.04,
    "noise_end": 0.2,
    "noise_steps": 40_000,
    "short_episodes_until": 200_000,
    "saturation_weight": 1,
    "student_weight": 0.3,
    "guided": True,
    "failure_cost": 2,
    "goal_bonus": 1,
    "teacher_share": 0.4,
    "teacher_noise": 0.1,
    "student_learning_rate": 3e-3,
}

PRESETS: Mapping[str, Mapping[str, Any]] = {
    "fast": _FAST,
    "paper": {
        **_PAPER_LOSSES,
        "steps": 500_000,
        "action_repeat": 1,
        "random_steps": 2000,
        "update_from": 4000,
        "noise_steps": 100_000,
        "batch": 512,
        "expert_batch": 512,
        "start_share": 0,
        "n_step": 1,
        "discount": 0.99,
        "target_rate": 0.01,
        "learning_rate": 1e-4,
        "discriminator_learning_rate": 1e-4,
        "width": 1024,
        "discriminator_width": 1024,
        "layer_norm": False,
        "encoder": "drq",
        "random_shift": 4,
        "event_log_offset": 1e-5,
        "event_noise": 0.005,
        "eval_episodes": 10,
    },
    "smoke": {
        **_FAST,
        "steps": 200,
        "background": False,
        "random_steps": 50,
        "update_from": 50,
        "batch": 8,
        "expert_batch": 8,
        "width": 32,
        "replay_steps": 10_000,
        "eval_every": 100,
        "eval_episodes": 1,
    },
}


@dataclass(frozen=True)
class Method:
    """What `--method` names. A package adds one with an entry point in the group of `METHODS`."""

    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Settings that change the preset. They may name a reward model or a representation loss."""
    settings: type[ImitationSettings] = ImitationSettings
    """A subclass declares settings of the method's own."""
    learner: str = f"{__package__}.learner:ImitationLearner"
    """A subclass, as module:Class, changes the update itself."""
    needs_priors: bool = False
    """It also learns from footage of both sides that shows no skill."""


EB_LAIFO = Method()
PLAIN = Method(_PAPER_LOSSES)
PIXELS = Method({"state_weight": 0, "state_critics": False})
INVARIANT = Method({"perception": "motion"})
TASK_ONLY = Method({"task_weight": 1, "video_weight": 0, "cloning_weight": 0})

METHODS: Registry[Method] = Registry(
    "method",
    "crossmimic.imitate_methods",
    {
        "eb-laifo": f"{__name__}:EB_LAIFO",
        "eb-laifo-plain": f"{__name__}:PLAIN",
        "eb-laifo-pixels": f"{__name__}:PIXELS",
        "eb-laifo-invariant": f"{__name__}:INVARIANT",
        "task-only": f"{__name__}:TASK_ONLY",
        "laifo": f"{__package__}.baselines.laifo:LAIFO",
        "laifo-aug": f"{__package__}.baselines.laifo:LAIFO_AUG",
        "c-laifo": f"{__package__}.baselines.c_laifo:C_LAIFO",
        "patchail": f"{__package__}.baselines.patchail:PATCHAIL",
        "disentangail": f"{__package__}.baselines.disentangail:DISENTANGAIL",
    },
)

FROM_INIT: Mapping[str, Any] = {
    "best_share": 0.25,
    "random_steps": 0,
    "update_from": 0,
    "noise_start": 0.3,
}
"""What `--init` changes: the earlier policy's episodes take the place of random ones."""


def resolve(
    method: str,
    preset: str,
    overrides: Mapping[str, Any],
    metadata: Mapping[str, Any] = {},
    recipe: Mapping[str, Any] = {},
) -> ImitationSettings:
    """The preset, changed by the method, changed by `overrides`.

    The environment's `metadata` may turn on its sensors and its reward. `recipe` changes the preset
    before the method does.
    """
    chosen = METHODS[method]
    if not isinstance(chosen, Method):
        raise UserError(f"The entry point of the method {method} must name a {__name__}.Method.")
    if preset not in PRESETS:
        raise unknown_name("preset", preset, PRESETS)
    if "fast" in metadata:
        raise UserError(
            'The environment has settings in metadata["fast"], which is no longer read. '
            "Move them to a TOML file, and give that as --config."
        )
    described = {name: metadata[name] for name in ("sensors", "task_weight") if name in metadata}
    implied = {"task_weight": 1} if "task_reward" in overrides else {}
    base = {**described, **implied, **PRESETS[preset], **recipe}
    settings = chosen.settings.parse({**base, **chosen.defaults, **overrides})
    if not (settings.task_weight or settings.video_weight):
        raise UserError("There is no reward to learn from. Raise --task-weight or --video-weight.")
    if (settings.augment_control or settings.augment_reward) and settings.perception != "rgb":
        raise UserError("Only colours can be augmented. Add --perception rgb.")
    return settings
