"""What off-policy learners share: a replay, optimisers, and a snapshot of it all."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from crossmimic.core.settings import Settings
from crossmimic.core.types import Tree
from crossmimic.data.replay import Replay
from crossmimic.envs.simulator import Simulator
from crossmimic.nn.training import Descent


class OffPolicyLearner(nn.Module):
    """A replay row holds an observation and the action that led to it."""

    def __init__(self, settings: Settings, history: int = 1) -> None:
        super().__init__()
        self.replay = Replay(settings.replay_steps // settings.action_repeat, history)
        self.descents: dict[str, Descent] = {}
        self._device = torch.device(settings.device)

    def random(self) -> np.random.Generator:
        """A generator drawn from PyTorch's, whose state the checkpoint holds."""
        return np.random.default_rng(int(torch.randint(2**62, ())))

    def tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self._device)

    def snapshot(self) -> Tree:
        return {
            "weights": self.state_dict(),
            "replay": self.replay.snapshot(),
            "descents": {name: descent.snapshot() for name, descent in self.descents.items()},
        }

    def restore(self, snapshot: Tree) -> None:
        self.load_state_dict(snapshot["weights"])
        self.replay.restore(snapshot["replay"])
        # The optimisers have no state before the first update.
        for name, moments in snapshot.get("descents", {}).items():
            self.descents[name].restore(moments)


def actor_fields(simulator: Simulator, settings: Settings) -> dict[str, Any]:
    """The part of a policy's spec that does not depend on what it observes."""
    return {
        "action_low": simulator.action_low.tolist(),
        "action_high": simulator.action_high.tolist(),
        **settings.model_dump(include={"action_repeat", "width", "layer_norm"}),
    }
