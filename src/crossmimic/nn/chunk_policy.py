"""The policy that co-training learns: from a frame and proprioception, a chunk of actions."""

from collections import deque
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel
from torch import Tensor, nn

from crossmimic.core.errors import UserError
from crossmimic.core.settings import ChunkSettings
from crossmimic.core.types import Body, Vector
from crossmimic.nn.diffusion import DiffusionHead
from crossmimic.nn.flow import FlowHead
from crossmimic.nn.keypoints import KeypointEncoder
from crossmimic.nn.resnet import ResNetEncoder
from crossmimic.nn.units import Units
from crossmimic.nn.weights import write_tensors
from crossmimic.ops.pictures import checked_frame, fit


class ChunkSpec(BaseModel, frozen=True):
    """All that it takes to rebuild a policy around its weights."""

    network: ChunkSettings
    bodies: list[Body]
    """The target's comes first, and is the one that acts."""
    camera: str
    state: str | None
    """With `camera`, the observations' names in the target's dataset."""


class ChunkPolicy(nn.Module):
    observes = "pixels+state"

    def __init__(self, spec: ChunkSpec) -> None:
        super().__init__()
        self.spec, network, target = spec, spec.network, spec.bodies[0]
        self.action_dim, self.state_dim = len(target.action_names), len(target.state_names)
        chunk = network.horizon, self.action_dim
        self.encoder: KeypointEncoder | ResNetEncoder
        self.head: FlowHead | DiffusionHead
        if network.policy == "keypoints":
            anchor = _anchor(spec.bodies)
            self.encoder = KeypointEncoder(self.state_dim, anchor)
            self.head = FlowHead(self.encoder.feature_dim, chunk, network.width, draws=2, steps=8)
        else:
            anchor, self.encoder = None, ResNetEncoder(self.state_dim)
            self.head = DiffusionHead(self.encoder.feature_dim, chunk, network.width)
        self.units = [Units(body, spec.bodies, network, anchor) for body in spec.bodies]
        self.stored_units = nn.ModuleList(self.units)
        self._planned: deque[Vector] = deque()
        self.eval()

    def plan(self, frames: Tensor, state: Tensor) -> Tensor:
        """The target's next actions in real units, (batch, horizon, components)."""
        units, spec = self.units[0], self.spec
        chunks = self.head.sample(
            self.encoder(frames, units.state(state)), spec.network.temperature
        )
        return units.real_actions(chunks, state).clamp(*self._bounds())

    def reset(self) -> None:
        """Forget the actions that are planned."""
        self._planned.clear()

    def act(self, observation: Any) -> Vector:
        """The action in the target's units. Call once per control step.

        `observation` has an RGB frame of any size and the proprioception, under the dataset's names
        or as `pixels` and `agent_pos`. Nothing else in it is read.
        """
        if not self._planned:
            device = next(self.parameters()).device
            frame, state = (torch.tensor(each, device=device) for each in self._read(observation))
            with torch.inference_mode():
                chunk = self.plan(frame[None], state[None])[0]
            self._planned.extend(chunk[: self.spec.network.executed].cpu().numpy())
        return self._planned.popleft()

    def save(self, path: Path) -> None:
        metadata = {"observes": self.observes, "spec": self.spec.model_dump_json()}
        write_tensors(path, self.state_dict(), metadata)

    def _bounds(self) -> tuple[Tensor, Tensor]:
        """The least and the most that any body was seen to do."""
        own = self.units[0].action_bounds
        seen = torch.cat([each.action_bounds.where(each.has_action, own) for each in self.units])
        return seen.amin(0), seen.amax(0)

    def _read(self, observation: Any) -> tuple[Any, Vector]:
        frame = checked_frame(_entry(observation, self.spec.camera, "pixels"))
        given = _entry(observation, self.spec.state, "agent_pos") if self.spec.state else ()
        state = np.asarray(given, np.float32)
        if state.shape != (self.state_dim,) or not np.isfinite(state).all():
            names = ", ".join(self.spec.bodies[0].state_names)
            raise UserError(f"The proprioception is {state}. Give finite values of just {names}.")
        return fit(frame, self.spec.network.size), state


def _entry(observation: Any, *names: str) -> Any:
    for name in names if isinstance(observation, Mapping) else ():
        if name in observation:
            return observation[name]
    raise UserError(f"The observation must be a dictionary with {' or '.join(map(repr, names))}.")


def _anchor(bodies: list[Body]) -> tuple[int, int] | None:
    """The columns of x and y, where those place every body in its pictures."""
    if all(body.view_width and {"x", "y"} <= set(body.state_names) for body in bodies):
        return bodies[0].state_names.index("x"), bodies[0].state_names.index("y")
    return None
