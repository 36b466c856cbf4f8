"""The policy that co-training learns: from pictures and proprioception, a chunk of actions."""

from collections import deque
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel
from torch import Tensor, nn

from crossmimic.core.chunk_settings import ChunkSettings
from crossmimic.core.errors import ImpossibleObservation
from crossmimic.core.types import Body, Frames, Vector
from crossmimic.kinematics.projection import TopView
from crossmimic.kinematics.rig import Rig, RigSpec
from crossmimic.kinematics.rotations import Rotations
from crossmimic.models.clients import prompt_of
from crossmimic.models.controller import EXECUTED, Controller
from crossmimic.models.diffusion import DiffusionHead
from crossmimic.models.ensemble import EnsembleEncoder, EnsembleHead
from crossmimic.models.flow import FlowHead
from crossmimic.models.keypoints import KeypointEncoder
from crossmimic.models.limits import Limits
from crossmimic.models.normalizer import Normalizer, layout, shares_state
from crossmimic.models.observations import Inputs
from crossmimic.models.resnet import ResNetEncoder
from crossmimic.models.transformer import DecoderHead, TransformerEncoder
from crossmimic.models.waypoints import RegressionHead, WaypointEncoder
from crossmimic.models.weights import write_tensors
from crossmimic.ops.event_camera import still_events


class ChunkSpec(BaseModel, frozen=True):
    """All that it takes to rebuild a policy around its weights."""

    network: ChunkSettings
    rigs: list[RigSpec]
    """The target's comes first, and is the one that acts."""
    inputs: Inputs
    origins: dict[str, str] = {}
    """The actions that the network measures from a component of the state, and from which."""
    limits: Limits | None = None
    """None until they are measured."""


class ChunkPolicy(nn.Module):
    observes = "pixels+state"

    def __init__(self, spec: ChunkSpec) -> None:
        super().__init__()
        self.spec, network, rigs = spec, spec.network, [*map(Rig, spec.rigs)]
        self.rig, self.bodies = rigs[0], [rig.body for rig in rigs]
        own, shared = spec.rigs[0].body, self.bodies[0]
        self.action_dim, self.state_dim = len(own.action_names), len(own.state_names)
        chunk, anchor = (network.horizon, len(shared.action_names)), None
        layouts = [layout(body, shared, network, spec.inputs.tasks) for body in self.bodies]
        self._read_as = [
            0 if shares_state(body, shared, network) else index
            for index, body in enumerate(self.bodies)
        ]
        """For each body, the one in whose units, and by whose stem, its state is read."""
        dims = [len(it.state_names) * (self._read_as[n] == n) for n, it in enumerate(layouts)]
        self.encoder: (
            KeypointEncoder | WaypointEncoder | ResNetEncoder | EnsembleEncoder | TransformerEncoder
        )
        self.head: FlowHead | RegressionHead | DiffusionHead | EnsembleHead | DecoderHead
        if network.policy == "keypoints":
            anchor = _anchor(self.bodies)
            self.encoder = KeypointEncoder(dims[0], anchor)
            self.head = FlowHead(self.encoder.feature_dim, chunk, network.width, draws=2, steps=8)
        elif network.policy == "waypoints":
            self.encoder = WaypointEncoder(dims[0], len(spec.inputs.tasks))
            self.head = RegressionHead(self.encoder.feature_dim, chunk, network.width)
        elif network.policy == "unet":
            self.encoder = ResNetEncoder(dims[0])
            self.head = DiffusionHead(self.encoder.feature_dim, chunk, network.width)
        elif network.policy == "ensemble":
            self.encoder = EnsembleEncoder(dims[0], len(spec.inputs.wrists), network)
            self.head = EnsembleHead(chunk, network)
        else:
            self.encoder = TransformerEncoder(dims, len(spec.inputs.wrists), network)
            angles = torch.tensor([name in self.rig.euler_names for name in shared.action_names])
            self.head = DecoderHead(angles, network)
        self.normalizers = [
            Normalizer(body, each, network, spec.origins, anchor)
            for body, each in zip(self.bodies, layouts, strict=True)
        ]
        # Stored weights have them under this name.
        self.stored_units = nn.ModuleList(self.normalizers)
        self.reset()
        self.eval()

    @property
    def executed(self) -> int:
        """How many steps of a chunk are carried out."""
        return min(self.spec.network.executed, self.rig.steps)

    @property
    def has_plan(self) -> bool:
        """Whether the next `act` can do without an observation."""
        return bool(self._planned)

    def reset(self) -> None:
        """Forget the commands so far. The next one starts from the measured state."""
        self._planned: deque[Vector] = deque()
        self._controller: Controller | None = None
        self._prompt: Any = None

    def set_limits(self, limits: Limits) -> None:
        self.spec = self.spec.model_copy(update={"limits": limits})

    def controller(self) -> Controller:
        """A new one, for one robot."""
        assert self.spec.limits is not None
        rotations = Rotations(self.rig.spec.body.action_names, self.rig.spec)
        return Controller(self._plan, self.spec.limits, rotations, self.executed)

    def act(self, observation: Any) -> Vector:
        """The next command, within the limits, as the target's dataset has them.

        Call once per control step. `observation` is a dictionary of RGB frames of any size and of
        the proprioception, under the dataset's names, and may have a `prompt`.
        """
        if self._planned and observation:
            self._checked(observation)
            if self.spec.inputs.tasks and prompt_of(observation) != self._prompt:
                observation = {**observation, EXECUTED: self.executed - len(self._planned)}
                self._planned.clear()
        if not self._planned:
            self._controller = self._controller or self.controller()
            self._planned.extend(self._controller.chunk(observation).actions[: self.executed])
            self._prompt = prompt_of(observation)
        return self._planned.popleft()

    def plan(self, observation: Any) -> Vector:
        """The model's own chunk, (steps, components), at the target's rate and without limits.

        It is for scoring, and keeps no state.
        """
        return self._plan(observation)[0]

    def warm_up(self) -> None:
        """Plan once, on nothing. The first plan takes many times as long as the others."""
        inputs, size = self.spec.inputs, self.spec.network.size
        frames = torch.zeros(len(inputs.cameras), size, size, 3, dtype=torch.uint8)
        cameras = torch.eye(7)[3].expand(len(inputs.poses), 7)
        with torch.inference_mode(), torch.random.fork_rng([]):
            self(frames, torch.zeros(self.state_dim + len(inputs.tasks)), cameras)

    def _plan(self, observation: Any) -> tuple[Vector, Vector]:
        frames, state, cameras = self._checked(observation)
        with torch.inference_mode():
            plan = np.asarray(self(*map(torch.tensor, (frames, state, cameras))), np.float32)
        if not np.isfinite(plan).all():
            raise ImpossibleObservation("The policy's plan is not finite. Check the observation.")
        return plan, state[: self.state_dim]

    def _checked(self, observation: Any) -> tuple[Frames, Vector, Vector]:
        names = self.rig.spec.body.state_names
        frames, state, cameras = self.spec.inputs.read(observation, self.spec.network, names)
        if limits := self.spec.limits:
            limits.check_pictures(frames, self.spec.inputs.cameras)
            limits.check_state(state, names)
        return frames, state, cameras

    def forward(self, frames: Tensor, state: Tensor, cameras: Tensor) -> Tensor:
        """`plan`, from what `Inputs.read` gives."""
        device = self.normalizers[0].origins.device
        frames, seen = frames[None].to(device), self.seen_state(state, cameras).to(device)
        chunk = self.sample(frames[:, 0], frames[:, 1:], seen)[0]
        return self.rig.commands(chunk.cpu(), state[: self.state_dim], cameras)

    def seen_state(self, state: Tensor, cameras: Tensor) -> Tensor:
        """One state and its task, as a batch in the shared frame."""
        own, task = state[None, : self.state_dim], state[None, self.state_dim :]
        return torch.cat([self.rig.state(own, cameras[None]), task], 1)

    def features(self, frames: Tensor, wrists: Tensor, states: Mapping[int, Tensor]) -> Tensor:
        """`frames` are those of the bodies in `states`, in turn. Only the target has `wrists`."""
        normal = self.normal_states(states)
        frames, wrists = self.perceive(frames), self.perceive(wrists)
        features: Tensor = (
            self.encoder(frames, wrists, normal)
            if isinstance(self.encoder, TransformerEncoder | EnsembleEncoder)
            else self.encoder(frames, torch.cat([*normal.values()]))
        )
        return features

    def errors(self, features: Tensor, chunks: Tensor, states: Mapping[int, Tensor]) -> Tensor:
        """The head's, on the normalised `chunks` of the bodies in `states`, in turn."""
        if not isinstance(self.head, RegressionHead):
            return self.head.errors(features, chunks)
        is_other = [
            each.new_full((len(each),), self.bodies[body] != self.bodies[0])
            for body, each in states.items()
        ]
        return self.head.errors(features, chunks, torch.cat(is_other))

    def perceive(self, images: Tensor) -> Tensor:
        """A backbone's features, which are no bytes, are past this step."""
        fires = self.spec.network.perception == "events" and images.dtype == torch.uint8
        return still_events(images) if fires else images

    def normal_states(self, states: Mapping[int, Tensor]) -> dict[int, Tensor]:
        return {n: self.normalizers[self._read_as[n]].state(each) for n, each in states.items()}

    def sample(self, frames: Tensor, wrists: Tensor, state: Tensor) -> Tensor:
        """The target's chunks in the shared frame, (batch, horizon, components)."""
        features = self.features(frames, wrists, {0: state})
        chunks = self.head.sample(features, self.spec.network.temperature)
        low, high = torch.stack([each.action_bounds for each in self.normalizers], 1)
        return self.normalizers[0].real_actions(chunks, state, low.amin(0), high.amax(0))

    def save(self, path: Path) -> None:
        metadata = {"observes": self.observes, "spec": self.spec.model_dump_json()}
        write_tensors(path, self.state_dict(), metadata)


def _anchor(bodies: list[Body]) -> tuple[int, int] | None:
    """The state's columns that place every body in its pictures, if any do."""
    if all(TopView.of(body, body.state_names) for body in bodies):
        return TopView.columns(bodies[0].state_names)
    return None
