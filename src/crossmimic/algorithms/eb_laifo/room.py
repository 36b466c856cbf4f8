"""What an imitation run will need, told from a rehearsal that allocates nothing."""

import numpy as np
import torch

from crossmimic.algorithms.eb_laifo.config import ImitationSettings
from crossmimic.algorithms.eb_laifo.learner import ImitationLearner
from crossmimic.core.files import StrPath
from crossmimic.data.packed_frames import Packed
from crossmimic.data.replay import Replay
from crossmimic.envs.simulator import Simulator
from crossmimic.models.devices import uses_bfloat16
from crossmimic.models.perception import PERCEPTIONS
from crossmimic.training import room


def rehearse(simulator: Simulator, settings: ImitationSettings) -> ImitationLearner:
    videos = Replay(2)
    videos.add({"planes": np.stack([_row(settings)] * 2)})
    footage, empty = {"videos": videos.snapshot()}, settings.model_copy(update={"device": "meta"})
    with torch.device("meta"):
        return ImitationLearner(simulator, empty, footage)


def require_room(
    learner: ImitationLearner, simulator: Simulator, settings: ImitationSettings, out: StrPath
) -> None:
    perception, size = PERCEPTIONS[settings.perception], settings.size
    weights = room.weight_bytes(learner)

    row = _row(settings).nbytes + 4 * (simulator.state_dim + simulator.action_dim)
    filled = row * min(settings.replay_rows, settings.steps // settings.action_repeat)
    # Only on a CPU do the rows that are never written take no memory.
    replay = filled if settings.device == "cpu" else row * settings.replay_rows
    shape = learner.seen, settings.stack * perception.channels, size, size
    stacks = torch.empty(shape, dtype=torch.int8, device="meta")
    room.require_memory(
        settings.device,
        {
            "the replay (--replay-steps, --size)": replay,
            "the networks (--width)": weights,
            "an update (--batch, --size)": room.kept_for_gradients(
                lambda: learner.explorer.policy.encoder(stacks), bfloat16=uses_bfloat16(settings)
            ),
        },
    )
    room.require_disk(out, filled + weights)


def _row(settings: ImitationSettings) -> Packed:
    perception, size = PERCEPTIONS[settings.perception], settings.size
    return np.zeros((perception.channels, size, size * perception.bits // 8), np.uint8)
