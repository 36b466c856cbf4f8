"""The policy that co-training learns: from pictures and proprioception, a chunk of actions."""

from collections import deque
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel
from torch import Tensor, nn

from crossmimic.bodies.rig import Rig, RigSpec
from crossmimic.core import columns as named
from crossmimic.core.settings import ChunkSettings
from crossmimic.core.types import Body, Vector
from crossmimic.nn.diffusion import DiffusionHead
from crossmimic.nn.flow import FlowHead
from crossmimic.nn.keypoints import KeypointEncoder
from crossmimic.nn.observations import Inputs
from crossmimic.nn.resnet import ResNetEncoder
from crossmimic.nn.transformer import DecoderHead, TransformerEncoder
from crossmimic.nn.units import Units
from crossmimic.nn.weights import write_tensors
from crossmimic.ops.event_camera import still_events


class ChunkSpec(BaseModel, frozen=True):
    """All that it takes to rebuild a policy around its weights."""

    network: ChunkSettings
    rigs: list[RigSpec]
    """The target's comes first, and is the one that acts."""
    inputs: Inputs


class ChunkPolicy(nn.Module):
    observes = "pixels+state"

    def __init__(self, spec: ChunkSpec, device: str = "cpu") -> None:
        super().__init__()
        self.spec, network, rigs = spec, spec.network, [*map(Rig, spec.rigs)]
        self.rig, self.bodies = rigs[0], [rig.body for rig in rigs]
        own, shared = spec.rigs[0].body, self.bodies[0]
        self.action_dim, self.state_dim = len(own.action_names), len(own.state_names)
        chunk, anchor = (network.horizon, len(shared.action_names)), None
        self.encoder: KeypointEncoder | ResNetEncoder | TransformerEncoder
        self.head: FlowHead | DiffusionHead | DecoderHead
        with torch.device(device):
            if network.policy == "keypoints":
                anchor = _anchor(self.bodies)
                self.encoder = KeypointEncoder(len(shared.state_names), anchor)
                self.head = FlowHead(
                    self.encoder.feature_dim, chunk, network.width, draws=2, steps=8
                )
            elif network.policy == "unet":
                self.encoder = ResNetEncoder(len(shared.state_names))
                self.head = DiffusionHead(self.encoder.feature_dim, chunk, network.width)
            else:
                dims, wrists = [len(each.state_names) for each in self.bodies], spec.inputs.wrists
                self.encoder = TransformerEncoder(dims, len(wrists), network)
                turning = {
                    name for arm in self.rig.arms for name in named.sided(arm.side, named.EULER)
                }
                angles = torch.tensor([name in turning for name in shared.action_names])
                self.head = DecoderHead(angles, network)
        self.units = [Units(body, self.bodies, network, anchor) for body in self.bodies]
        self.stored_units = nn.ModuleList(self.units)
        self._planned: deque[Vector] = deque()
        self.to(device).eval()

    @property
    def has_plan(self) -> bool:
        """Whether the next `act` will leave its observation unread."""
        return bool(self._planned)

    def reset(self) -> None:
        """Forget the actions that are planned."""
        self._planned.clear()

    def act(self, observation: Any) -> Vector:
        """The next action, as the target's dataset has them. Call once per control step.

        `observation` is a dictionary of RGB frames of any size and of the proprioception, under
        the dataset's names. Nothing else in it is read.
        """
        if not self._planned:
            self._planned.extend(self.plan(observation)[: self.spec.network.executed])
        return self._planned.popleft()

    def plan(self, observation: Any) -> Vector:
        """A whole chunk, (steps, components), at the target's own rate. This keeps no state."""
        given = self.spec.inputs.read(observation, self.spec.network)
        with torch.inference_mode():
            return np.asarray(self(*map(torch.tensor, given)), np.float32)

    def forward(self, frames: Tensor, state: Tensor, cameras: Tensor) -> Tensor:
        """`plan`, from a fitted frame per camera, the raw state and a camera pose per arm."""
        device = self.units[0].origins.device
        frames, seen = frames[None].to(device), self.rig.state(state[None], cameras[None])
        chunk = self.sample(frames[:, 0], frames[:, 1:], seen.to(device))[0]
        return self.rig.commands(chunk.cpu(), state, cameras)

    def features(self, frames: Tensor, wrists: Tensor, states: Mapping[int, Tensor]) -> Tensor:
        """`frames` are those of the bodies in `states`, in turn. Only the target has `wrists`."""
        normal = self.normal_states(states)
        if self.spec.network.perception == "events":
            frames, wrists = still_events(frames), still_events(wrists)
        features: Tensor = (
            self.encoder(frames, wrists, normal)
            if isinstance(self.encoder, TransformerEncoder)
            else self.encoder(frames, torch.cat([*normal.values()]))
        )
        return features

    def normal_states(self, states: Mapping[int, Tensor]) -> dict[int, Tensor]:
        return {body: self.units[body].state(state) for body, state in states.items()}

    def sample(self, frames: Tensor, wrists: Tensor, state: Tensor) -> Tensor:
        """The target's chunks in the shared frame, (batch, horizon, components)."""
        features = self.features(frames, wrists, {0: state})
        chunks = self.head.sample(features, self.spec.network.temperature)
        low, high = torch.stack([each.action_bounds for each in self.units], 1)
        return self.units[0].real_actions(chunks, state, low.amin(0), high.amax(0))

    def save(self, path: Path) -> None:
        metadata = {"observes": self.observes, "spec": self.spec.model_dump_json()}
        write_tensors(path, self.state_dict(), metadata)


def _anchor(bodies: list[Body]) -> tuple[int, int] | None:
    """The columns of x and y, where those place every body in its pictures."""
    if all(body.view_width and {"x", "y"} <= set(body.state_names) for body in bodies):
        return bodies[0].state_names.index("x"), bodies[0].state_names.index("y")
    return None
