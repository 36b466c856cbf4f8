"""Settings of the networks that plan chunks of actions."""

from typing import Literal

from pydantic import Field

from crossmimic.core.settings import Checked

PLAIN = "plain"
"""The design of a network to which its method adds nothing."""


class NetworkSettings(Checked):
    """The network."""

    policy: Literal["keypoints", "waypoints", "unet", "ensemble", "transformer"] = "keypoints"
    """Which network to train. Unless this is given, the run chooses by the data and says why."""
    perception: Literal["rgb", "events"] = "rgb"
    """What it sees: colours, or the events that a shift of each frame by one pixel fires."""
    size: int = Field(96, ge=32, le=512, multiple_of=8)
    """Side of the square frames, in pixels."""
    width: int = Field(128, ge=8, le=2048, multiple_of=8)
    """Width of the action head; for the UNet, of its outer level."""
    depth: int = Field(2, ge=1, le=64)
    """Blocks in the trunk. The transformer's decoder has half as many."""
    stages: int = Field(2, ge=1, le=4)
    """How many of ResNet-18's four stages the transformer and the ensemble have."""
    members: int = Field(6, ge=1, le=64)
    """Networks in the ensemble."""
    design: str = PLAIN
    """The method that has added to the network, if any has. It is no flag."""

    @property
    def has_backbone(self) -> bool:
        """Those that begin with a pretrained one also take wrist cameras."""
        return self.policy in ("transformer", "ensemble")

    @property
    def sees_whole(self) -> bool:
        """Hands are often at the edge of a head camera's picture, so none of it is cropped."""
        return self.has_backbone or self.policy == "waypoints"


class TransformerSettings(Checked):
    """The transformer."""

    heads: int = Field(4, ge=1, le=64)
    """Attention heads."""
    dropout: float = Field(0.0, ge=0, lt=1)
    """In its blocks."""
    smooth_below: float = Field(0.05, ge=0)
    """Its loss is L1, but squared below this error. At 1, a chunk's first millimetres are lost."""
    halve_wrists: bool = True
    """Its wrist cameras, which see things from close by, get half of `size`."""
    recolour_wrists: float = Field(0.0, ge=0, le=1)
    """The share of their training pictures that get random colours. The head's keep theirs."""
    wrist_dropout: float = Field(0.0, ge=0, lt=1)
    """The share of training samples that go without them."""
    share_state: bool = False
    """A source whose state is part of the target's uses the target's stem for it."""
    tune_stem: bool = False
    """Train its ResNet-18 too."""


class ActionSettings(Checked):
    """Chunks of actions."""

    horizon: int = Field(16, ge=4, le=256, multiple_of=4)
    """Samples in a chunk."""
    executed: int = Field(4, ge=1, le=256)
    """Control steps that are carried out before the next chunk. Default: by the data."""
    temperature: float = Field(1.1, ge=0, le=10)
    """Scales the noise that a chunk is drawn from. Default: less with over two actions."""
    relative_actions: bool = True
    """Measure an action from the state's component of the same name; of an arm, its position."""


class ChunkSettings(ActionSettings, TransformerSettings, NetworkSettings):
    """All that a stored policy needs to know."""
