"""The online loop: learn from the episodes so far, while the next ones are played.

Episodes are requested and taken in at fixed steps, so a run does not depend on who is quicker.
"""

import copy
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack

import numpy as np
import safetensors.torch
import torch

from crossmimic.core.errors import UserError
from crossmimic.core.online_settings import OnlineSettings
from crossmimic.core.types import Tree
from crossmimic.envs.scene import Scene
from crossmimic.models.weights import dense
from crossmimic.training import console, distributed
from crossmimic.training.curve import diverged
from crossmimic.training.env_pool import EnvPool, open_env_pool
from crossmimic.training.exploration import EpisodeRequest, Played, explore
from crossmimic.training.folder import Run
from crossmimic.training.loop import Loop, prepare
from crossmimic.training.off_policy import OffPolicyLearner

# What checkpoints have called the open requests since format 1.
_REQUESTS_KEY = "orders"


def prepare_online[S: OnlineSettings](settings: S) -> S:
    if distributed.launched() > 1:
        raise UserError("Only cotrain runs under torchrun. Use one process, with --simulators.")
    return prepare(settings)


class OnlineLoop(Loop):
    """A step is a control step that has been learned from."""

    _settings: OnlineSettings
    _learner: OffPolicyLearner
    _pool: EnvPool

    def __init__(
        self,
        run: Run,
        settings: OnlineSettings,
        learner: OffPolicyLearner,
        scene: Scene,
        measure: Callable[[], Tree] = dict,
    ) -> None:
        self._collected = self._episodes = 0
        self._requests: deque[EpisodeRequest] = deque()
        self._playing: deque[Future[Played]] = deque()
        self._explorer = copy.deepcopy(learner.explorer).cpu()
        super().__init__(run, settings, learner, scene, measure)
        if settings.steps <= settings.update_from:
            console.warn(f"Nothing is learned before step {settings.update_from}. Raise --steps.")

    def _open(self, stack: ExitStack) -> None:
        assert self._scene is not None
        workers = self._settings.simulators * self._settings.background
        self._pool = stack.enter_context(open_env_pool(self._scene, workers))
        super()._open(stack)

    def _advance(self) -> None:
        settings = self._settings
        steps = min(self._steps + settings.update_every * settings.action_repeat, settings.steps)
        self._keep_playing()
        while self._collected < steps:
            self._take_in(self._playing[0].result())
            self._keep_playing()
        self._steps = steps
        if steps >= settings.update_from:
            self._update()

    def _keep_playing(self) -> None:
        settings = self._settings
        while len(self._requests) < settings.simulators:
            random = np.random.default_rng([settings.seed, self._episodes + len(self._requests)])
            state = dense(self._learner.explorer.state_dict())
            if any(each.isnan().any() for each in state.values()):
                raise diverged(self._steps)
            weights = safetensors.torch.save(state)
            seed = int(random.integers(2**32, 2**63))
            start = self._learner.choose_start(self._collected, random)
            self._requests.append(EpisodeRequest(seed, self._collected, weights, start))
        while len(self._playing) < len(self._requests) and self._collected < settings.steps:
            request = self._requests[len(self._playing)]
            self._playing.append(self._pool.play(explore, self._explorer, settings, request))

    def _take_in(self, played: Played) -> None:
        """What lies past the run's last step is dropped."""
        rows = np.searchsorted(played.steps, self._settings.steps - self._collected) + 1
        self._learner.remember({name: each[:rows] for name, each in played.columns.items()})
        self._collected += int(played.steps[:rows][-1])
        self._episodes += 1
        self._requests.popleft()
        self._playing.popleft()

    def _progress(self) -> Tree:
        requests = {
            str(place): {
                "seed": torch.tensor(request.seed),
                "step": torch.tensor(request.step),
                "weights": torch.frombuffer(bytearray(request.weights), dtype=torch.uint8),
                **({} if request.start is None else {"start": torch.from_numpy(request.start)}),
            }
            for place, request in enumerate(self._requests)
        }
        return super()._progress() | {
            "collected": torch.tensor(self._collected),
            "episodes": torch.tensor(self._episodes),
            _REQUESTS_KEY: requests,
        }

    def _restore(self, checkpoint: Tree) -> None:
        super()._restore(checkpoint)
        self._collected, self._episodes = int(checkpoint["collected"]), int(checkpoint["episodes"])
        for place in sorted(requests := checkpoint.get(_REQUESTS_KEY, {}), key=int):
            stored = {key: each.numpy().copy() for key, each in requests[place].items()}
            seed, step, weights = int(stored["seed"]), int(stored["step"]), stored["weights"]
            self._requests.append(
                EpisodeRequest(seed, step, weights.tobytes(), stored.get("start"))
            )
