"""A policy as one function of tensors, with the scaling of its pictures inside."""

import torch
from torch import Tensor, nn

from crossmimic.models.chunk_policy import ChunkPolicy
from crossmimic.models.pixel_policy import PixelPolicy

# Any size that is no special case: the exporter is told that it varies.
_HEIGHT, _WIDTH = 37, 53
_TASK = "task"


class ChunkGraph(nn.Module):
    """Takes what `plan` takes: the cameras, the vectors, and for a prompt a one-hot `task`."""

    def __init__(self, policy: ChunkPolicy) -> None:
        super().__init__()
        self.policy, inputs = policy, policy.spec.inputs
        self.examples = {key: _frames() for key in inputs.cameras} | {
            key: torch.ones(width) for key, width in inputs.vectors.items()
        }
        if inputs.tasks:
            self.examples[_TASK] = torch.ones(len(inputs.tasks))

    def forward(self, *tensors: Tensor) -> Tensor:
        given, spec = dict(zip(self.examples, tensors, strict=True)), self.policy.spec
        size, whole = spec.network.size, spec.network.sees_whole
        frames = torch.stack([fit(given[key], size, whole) for key in spec.inputs.cameras])
        state = [given[key] for key in (*spec.inputs.state, _TASK) if key in given]
        poses = [torch.tensor(fixed) if fixed else given[key] for key, fixed in spec.inputs.poses]
        actions: Tensor = self.policy(
            frames,
            torch.cat(state) if state else torch.zeros(0),
            torch.stack(poses) if poses else torch.zeros(0, 7),
        )
        return actions


class PixelGraph(nn.Module):
    """Takes the frames of the last decisions, oldest first: one more than the policy stacks.

    Any sensors follow, as they are now.
    """

    def __init__(self, policy: PixelPolicy) -> None:
        super().__init__()
        self.policy, self.examples = policy, {"pixels": _frames(policy.vision.stack + 1)}
        self.examples |= {key: torch.ones(width) for key, width in policy.sensors.items()}

    def forward(self, *tensors: Tensor) -> Tensor:
        policy = self.policy
        planes = policy.perception(fit(tensors[0], policy.vision.size, policy.sees_whole))
        features = policy.with_sensors(policy.encoder(planes.flatten(0, 1)[None]), tensors[1:])
        if (first := policy.spec.first_choice) is not None:
            return first + torch.argmax(policy(features), 1)
        low, high = map(torch.tensor, policy.spec.bounds)
        share = (policy(features).view(low.shape) + 1) / 2
        return torch.lerp(low, high, share)[None]


def fit(frames: Tensor, size: int, whole: bool) -> Tensor:
    """What `pictures.fit` has Pillow do: a box filter across and then down, each rounded."""
    rows, columns = (torch.arange(side, dtype=torch.float64) for side in frames.shape[-3:-1])
    height, width = rows[-1] + 1, columns[-1] + 1
    pictures = frames.float().movedim(-1, -3)
    for pixels, side in ((columns, width), (rows, height)):
        span = side if whole else height.minimum(width)
        centres = (side - span) / 2 + (torch.arange(size) + 0.5) * (span / size)
        offsets = (pixels[:, None] + 0.5 - centres) * (1 / (span / size).clamp(min=1))
        inside = ((offsets > -0.5) & (offsets <= 0.5)).float()
        pictures = ((pictures @ inside) / inside.sum(0).clamp(min=1) + 0.5).floor().mT
    return pictures.movedim(-3, -1).to(torch.uint8)


def _frames(*leading: int) -> Tensor:
    return torch.zeros(*leading, _HEIGHT, _WIDTH, 3, dtype=torch.uint8)
