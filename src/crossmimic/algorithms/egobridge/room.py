"""What a co-training run will need, told from a rehearsal that allocates nothing."""

import torch

from crossmimic.algorithms.egobridge.config import CotrainSettings
from crossmimic.core.files import StrPath
from crossmimic.models.chunk_policy import ChunkSpec
from crossmimic.models.designs import build_policy
from crossmimic.models.devices import uses_bfloat16
from crossmimic.training import distributed, room


def require_room(spec: ChunkSpec, settings: CotrainSettings, out: StrPath | None) -> None:
    policy, count = (
        build_policy(spec, "meta"),
        settings.batch // distributed.size() // len(spec.rigs),
    )
    picture, actions = (settings.size, settings.size, 3), len(policy.bodies[0].action_names)
    total = count * len(spec.rigs)
    with torch.device("meta"):
        frames = torch.empty(total, *picture, dtype=torch.uint8)
        wrists = frames.new_empty(count, len(spec.inputs.wrists), *picture)
        states = [torch.empty(count, len(each.layout.state_names)) for each in policy.units]
        chunks = torch.empty(total, settings.horizon, actions)

    def forward() -> None:
        features = policy.features(frames, wrists, dict(enumerate(states)))
        policy.head.errors(features, chunks)

    weights = room.weight_bytes(policy)
    update = room.kept_for_gradients(forward, bfloat16=uses_bfloat16(settings))
    room.require_memory(
        settings.device, {"the network (--width)": weights, "an update (--batch, --size)": update}
    )
    if out is not None:
        room.require_disk(out, weights)
