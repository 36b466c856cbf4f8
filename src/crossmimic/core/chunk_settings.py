"""Settings of the networks that plan chunks of actions."""

from typing import Literal

from pydantic import (
    Field,
)

from crossmimic.core.settings import Checked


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
