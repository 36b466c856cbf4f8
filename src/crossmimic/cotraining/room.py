"""What a co-training run will need, told from a rehearsal that allocates nothing."""

import torch

from crossmimic.core.files import StrPath
from crossmimic.cotraining.settings import CotrainSettings
from crossmimic.nn.chunk_policy import ChunkPolicy, ChunkSpec
from crossmimic.run import room, team


def require_room(spec: ChunkSpec, settings: CotrainSettings, out: StrPath | None) -> None:
    policy, count = ChunkPolicy(spec, "meta"), settings.batch // team.size() // len(spec.rigs)
    body, picture = policy.bodies[0], (settings.size, settings.size, 3)
    with torch.device("meta"):
        frames = torch.empty(count, 1 + len(spec.inputs.wrists), *picture, dtype=torch.uint8)
        state = torch.empty(count, len(body.state_names))
        chunks = torch.empty(count, settings.horizon, len(body.action_names))

    def forward() -> None:
        policy.head.errors(policy.features(frames[:, 0], frames[:, 1:], {0: state}), chunks)

    weights = room.weight_bytes(policy)
    update = len(spec.rigs) * (room.kept_for_gradients(forward) + frames.nbytes)
    room.require_memory(
        settings.device, {"the network (--width)": weights, "an update (--batch, --size)": update}
    )
    if out is not None:
        room.require_disk(out, weights)
