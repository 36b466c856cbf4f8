"""Settings that several layers share. They import no PyTorch, so --help can list them."""

import math
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
)

from crossmimic.core.errors import UserError, unknown_name


class Checked(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Validate `values`, with an error that names the setting."""
        for name in values:
            if name not in cls.model_fields:
                raise unknown_name("setting", name, cls.model_fields)
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0])
            raise UserError(f"Setting {name} is {first['input']!r}. {first['msg']}.") from error

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> Self:
        """Pick these settings out of a learner's."""
        return cls.parse({name: values[name] for name in cls.model_fields if name in values})


Choices = Mapping[str, Mapping[str, Any]]


def layered(
    presets: Choices, preset: str, methods: Choices, method: str, overrides: Mapping[str, Any]
) -> dict[str, Any]:
    """The preset, changed by the method, changed by `overrides`."""
    if method not in methods:
        raise unknown_name("method", method, methods)
    if preset not in presets:
        raise unknown_name("preset", preset, presets)
    return {**presets[preset], **methods[method], **overrides}


class RunSettings(Checked):
    """What every kind of run has."""

    steps: int = Field(160_000, ge=1, le=10**9)
    """Control steps to train for."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Seeds everything that is random in training."""
    device: str = "auto"
    """Where the networks train, such as cpu or cuda:1. auto is cuda where there is one."""
    threads: int = Field(1, ge=1, le=1024)
    """PyTorch's CPU threads."""
    bfloat16: bool = True
    """Train in mixed precision where the hardware has instructions for it."""
    compile: Literal["cuda", "always", "never"] = "cuda"
    """Where torch.compile builds the update. On a CPU that needs a C++ compiler."""
    background: bool = True
    """Simulate in other processes, beside the learning. The result is the same without."""
    tensorboard: bool = False
    """Also write the curve for TensorBoard, in the run's folder."""
    eval_every: int = Field(10_000, ge=1)
    """Steps between the points of the learning curve."""
    eval_episodes: int = Field(2, ge=1)
    """Episodes per point of the learning curve."""
    save_seconds: float = Field(120, ge=0)
    """Seconds between checkpoints."""


class Settings(RunSettings):
    """Steps are the simulator's control steps. A decision lasts `action_repeat` of them."""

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
    update_from: int = Field(3000, ge=0)
    """The step at which updates begin."""
    update_every: int = Field(2, ge=1)
    """Decisions per update."""
    noise_start: float = Field(1.0, ge=0)
    """Standard deviation of the exploration noise at first."""
    noise_end: float = Field(0.1, ge=0)
    """Standard deviation of the exploration noise in the end."""
    noise_steps: int = Field(60_000, ge=1)
    """Steps over which the noise falls."""
    noise_memory: float = Field(0.0, ge=0, lt=1)
    """Addition: the correlation of that noise with the last decision's."""
    noise_clip: float = Field(0.3, ge=0)
    """Bound on the noise that is added to actions inside an update."""

    replay_steps: int = Field(1_000_000, ge=1000, le=10**8)
    """Steps that the replay keeps."""
    batch: int = Field(256, ge=2, le=2**16)
    """The learner's own transitions per update."""
    horizon: int = Field(3, ge=1, le=100)
    """Decisions per transition: the n of n-step returns."""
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

    @property
    def replay_rows(self) -> int:
        return self.replay_steps // self.action_repeat

    def warmth_at(self, step: int) -> float:
        """The factor on the step sizes."""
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
    """The least change of log brightness that fires an event."""
    event_log_offset: float = Field(0.01, gt=0)
    """Added to brightness (0 to 1) before the logarithm, to quieten dark regions."""
    event_shift: int = Field(0, ge=0, le=8)
    """Pixels by which the earlier frame is shifted, so that a still scene shows its edges."""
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


class ChunkSettings(Checked):
    """The network that co-training learns, and how it acts."""

    policy: Literal["keypoints", "unet", "ensemble", "transformer"] = "keypoints"
    """Unless this is given: the transformer where arms meet hands, keypoints for one small square
    picture, and otherwise the ensemble. The unet is the paper's for PushT."""
    perception: Literal["rgb", "events"] = "rgb"
    """What it sees: colours, or the events that a shift of each frame by one pixel fires."""
    size: int = Field(96, ge=32, le=512, multiple_of=8)
    """Side of the square frames, in pixels."""
    width: int = Field(128, ge=8, le=2048, multiple_of=8)
    """Width of the action head; for the UNet, of its outer level."""
    horizon: int = Field(16, ge=4, le=256, multiple_of=4)
    """Samples in a chunk."""
    executed: int = Field(4, ge=1, le=256)
    """Control steps that are carried out before the next chunk is drawn."""
    temperature: float = Field(1.1, ge=0, le=10)
    """Scales the noise that a chunk is drawn from. With too little, a policy repeats a failure."""
    relative_actions: bool = True
    """Measure an action from the state's component of the same name; of an arm, its position."""
    depth: int = Field(2, ge=1, le=64)
    """Blocks in the trunk. The transformer's decoder has half as many."""
    members: int = Field(6, ge=1, le=64)
    """Networks in the ensemble."""
    heads: int = Field(4, ge=1, le=64)
    """The transformer's attention heads."""
    dropout: float = Field(0.0, ge=0, lt=1)
    """In the transformer's blocks."""
    smooth_below: float = Field(0.05, ge=0)
    """Its loss is L1, but squared below this error. At 1, a chunk's first millimetres are lost."""
    stages: int = Field(2, ge=1, le=4)
    """How many of ResNet-18's four stages the transformer and the ensemble have."""
    halve_wrists: bool = True
    """Its wrist cameras, which see things from close by, get half of `size`."""
    tune_stem: bool = False
    """Train those stages too."""
    design: str = "plain"
    """What the method adds to the transformer: a file of `nn/designs/`. It is no flag."""

    @property
    def sees_whole(self) -> bool:
        """Hands are often at the edge of a head camera's picture, so none of it is cropped."""
        return self.policy in ("transformer", "ensemble")
