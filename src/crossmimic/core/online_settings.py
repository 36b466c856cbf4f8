"""Settings of learning in a simulator, and of what its policy sees."""

import math
from typing import Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

from crossmimic.core.settings import Checked, RunSettings


class ExplorationSettings(Checked):
    """How training episodes are played."""

    action_repeat: int = Field(2, ge=1, le=100)
    """Control steps per decision."""
    simulators: int = Field(1, ge=1, le=256)
    """Training episodes that are played at once."""
    short_episodes_until: int = Field(0, ge=0)
    """Addition: until this step, training episodes are cut short, to meet more starts."""
    short_episode_steps: int = Field(250, ge=1)
    """The length of a short episode."""
    random_steps: int = Field(3000, ge=0)
    """Steps of uniformly random actions at the start."""
    noise_start: float = Field(1.0, ge=0)
    """Standard deviation of the exploration noise at first."""
    noise_end: float = Field(0.1, ge=0)
    """Standard deviation of the exploration noise in the end."""
    noise_steps: int = Field(60_000, ge=1)
    """Steps over which the noise falls."""
    noise_memory: float = Field(0.0, ge=0, lt=1)
    """Addition: the correlation of that noise with the last decision's."""


class ActorCriticSettings(Checked):
    """The actor and the critics, and their updates."""

    update_from: int = Field(3000, ge=0)
    """The step at which updates begin."""
    update_every: int = Field(2, ge=1)
    """Decisions per update."""
    replay_steps: int = Field(1_000_000, ge=1000, le=10**8)
    """Steps that the replay keeps."""
    batch: int = Field(256, ge=2, le=2**16)
    """The learner's own transitions per update."""
    n_step: int = Field(3, ge=1, le=100)
    """The n of n-step returns: their horizon, in decisions."""
    discount: float = Field(0.98, ge=0, lt=1)
    """Discount per decision."""
    target_rate: float = Field(0.02, gt=0, le=1)
    """How far the target critics move towards the critics per update."""
    learning_rate: float = Field(5e-4, gt=0)
    """Adam's step size."""
    cooldown: float = Field(0.0, ge=0, le=1)
    """Addition: the last share of the steps, over which the step sizes fall to 0."""
    width: int = Field(256, ge=1, le=2**14)
    """Width of the actor's and the critics' two hidden layers."""
    layer_norm: bool = True
    """Normalise the first hidden layer of the actor and the critics."""


class OnlineSettings(ActorCriticSettings, ExplorationSettings, RunSettings):
    """Steps are the simulator's control steps. A decision lasts `action_repeat` of them."""

    @property
    def replay_rows(self) -> int:
        return self.replay_steps // self.action_repeat

    def learning_rate_factor(self, step: int) -> float:
        return min((1 - step / (self.steps + 1)) / self.cooldown, 1) if self.cooldown else 1

    def noise_at(self, step: int) -> float:
        progress = min(step / self.noise_steps, 1)
        return self.noise_start + progress * (self.noise_end - self.noise_start)


class VisionSettings(Checked):
    """How a policy sees."""

    perception: Literal["events", "motion", "rgb"] = "events"
    """What the encoder sees. motion is events whose sign is the way that an edge moves."""
    size: int = Field(64, ge=32, le=256, multiple_of=4)
    """Side of the square frames, in pixels."""
    stack: int = Field(3, ge=1, le=16)
    """Frames in one observation."""
    event_threshold: float = Field(0.15, gt=0)
    """The least change of log brightness that fires an event: C of Eq. 2."""
    event_log_offset: float = Field(0.01, gt=0)
    """Added to brightness (0 to 1) before the logarithm, to quieten dark regions."""
    event_shift: int = Field(0, ge=0, le=8)
    """Pixels to shift the earlier frame by, to show still edges. Default: 1 for a static camera."""
    event_noise: float = Field(0.0, ge=0)
    """Standard deviation of the noise on the change of log brightness."""
    encoder: Literal["patches", "drq"] = "patches"
    """The small encoder on 4 by 4 patches, or the paper's four convolutions."""
    latent_dim: int = Field(50, ge=1, le=4096)
    """Length of the encoder's output."""


class Framing(Checked):
    """Which part of each video or event file is used, and how."""

    crop: tuple[NonNegativeInt, NonNegativeInt, PositiveInt, PositiveInt] | None = Field(
        None, title="LEFT TOP WIDTH HEIGHT"
    )
    """Keep this box of each picture, in pixels as displayed."""
    trim: tuple[NonNegativeFloat, PositiveFloat] | None = Field(None, title="START END")
    """Keep these seconds of each file."""
    mirror: bool = False
    """Swap left and right, after any crop."""
    speed: float = Field(1.0, ge=0.01, le=100)
    """Play the files this many times as fast."""
    deflicker: bool = False
    """Hold a video's mean brightness steady."""
    sensor: tuple[PositiveInt, PositiveInt] | None = Field(None, title="WIDTH HEIGHT")
    """An event camera's size in pixels, for files that do not state it."""
    sensor_contrast: float = Field(0.2, gt=0)
    """The change of log brightness that one of its events stands for."""

    @field_validator("trim")
    @classmethod
    def _in_order(cls, trim: tuple[float, float] | None) -> tuple[float, float] | None:
        if trim and trim[0] >= trim[1]:
            raise ValueError("the end must come after the start")
        return trim

    @property
    def span(self) -> tuple[float, float]:
        return self.trim or (0, math.inf)
