"""What a robot's program must know of a policy. It greets a client, and is kept in an export."""

from typing import Any

from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.models.chunk_policy import ChunkPolicy
from crossmimic.models.clients import PIXELS
from crossmimic.models.pixel_policy import PixelPolicy
from crossmimic.training.policies import load_policy

Deployable = ChunkPolicy | PixelPolicy


def load_deployable(run: StrPath) -> Deployable:
    policy = load_policy(run)
    if not isinstance(policy, Deployable):
        raise UserError(f"{run} reads a simulator's state. Give a run of imitate or of cotrain.")
    return policy


def describe(policy: Deployable) -> dict[str, Any]:
    if isinstance(policy, PixelPolicy):
        return {"cameras": [PIXELS], "vectors": policy.sensors, "action_horizon": 1}
    inputs, rig = policy.spec.inputs, policy.rig
    return {
        "cameras": [*inputs.cameras],
        "vectors": inputs.vectors,
        "action_names": [*rig.spec.body.action_names],
        "fps": rig.spec.fps,
        "action_kinds": [each.kind for each in rig.spec.meanings],
        "action_units": [each.unit for each in rig.spec.meanings],
        "action_horizon": policy.executed,
        "tasks": [*inputs.tasks],
    }
