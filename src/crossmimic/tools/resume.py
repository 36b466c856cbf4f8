"""Continue a run of any kind."""

from contextlib import nullcontext
from pathlib import Path

from crossmimic.algorithms.ddpg.train import continue_expert
from crossmimic.algorithms.eb_laifo.train import continue_imitation
from crossmimic.algorithms.egobridge.train import continue_cotraining
from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.core.settings import RunSettings
from crossmimic.envs.scene import EnvLike
from crossmimic.training import distributed
from crossmimic.training.checkpoints import LATEST, recover
from crossmimic.training.folder import Run

_CONTINUE = {
    "imitate": continue_imitation,
    "cotrain": continue_cotraining,
    "expert": continue_expert,
}


def resume(path: StrPath, steps: int | None = None, *, env: EnvLike | None = None) -> Path:
    """Train on from the last good checkpoint, to the run's own end or to `steps`.

    If the run's environment was an object or a factory, give that again as `env`.
    """
    run = Run.open(path)
    with distributed.assembled(), run.locked() if distributed.leads() else nullcontext():
        if distributed.leads():
            recover(run)
        distributed.meet()
        done = _steps_done(run)
        if steps is not None:
            if RunSettings.parse({"steps": steps}).steps < done:
                raise UserError(f"{path} has trained for {done} steps. Give --steps above that.")
            run.config.settings["steps"] = steps
            if distributed.leads():
                run.save_config()
        _CONTINUE[run.config.kind](run, env)
    return run.path


def _steps_done(run: Run) -> int:
    if run.has_tensors(LATEST):
        return int(run.tensors(LATEST)["steps"])
    if run.policy_path.exists():
        raise UserError(
            f"{run.path} has no checkpoint.safetensors, and starting again would overwrite its "
            "policy. Restore the file, or start a run in another folder."
        )
    return 0
