"""Continue a run of any kind."""

from contextlib import nullcontext

from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.core.settings import RunSettings
from crossmimic.cotraining.training import continue_cotraining
from crossmimic.experts.training import continue_expert
from crossmimic.imitation.training import continue_imitation
from crossmimic.run import team
from crossmimic.run.checkpoints import LATEST, recover
from crossmimic.run.folder import Run

_CONTINUE = {
    "imitate": continue_imitation,
    "cotrain": continue_cotraining,
    "expert": continue_expert,
}


def resume(path: StrPath, steps: int | None = None) -> Run:
    """Train on from the last good checkpoint, to the run's own end or to `steps`."""
    run = Run.open(path)
    with team.assembled(), run.locked() if team.leads() else nullcontext():
        if team.leads():
            recover(run)
        team.meet()
        done = _steps_done(run)
        if steps is not None:
            if RunSettings.parse({"steps": steps}).steps < done:
                raise UserError(f"{path} has trained for {done} steps. Give --steps above that.")
            run.config.settings["steps"] = steps
            if team.leads():
                run.save_config()
        _CONTINUE[run.config.kind](run)
    return run


def _steps_done(run: Run) -> int:
    if run.has_tensors(LATEST):
        return int(run.tensors(LATEST)["steps"])
    if run.policy_path.exists():
        raise UserError(
            f"{run.path} has no checkpoint.safetensors, and starting again would overwrite its "
            "policy. Restore the file, or start a run in another folder."
        )
    return 0
