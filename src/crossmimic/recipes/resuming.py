"""Continue a run of any kind."""

from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.core.settings import Settings
from crossmimic.experts.training import continue_expert
from crossmimic.imitation.training import continue_imitation
from crossmimic.run.folder import Run

_CONTINUE = {"imitate": continue_imitation, "expert": continue_expert}


def resume(path: StrPath, steps: int | None = None) -> Run:
    """Train on from the last checkpoint, to the run's own end or to a later one, `steps`."""
    run = Run.open(path)
    with run.locked():
        if steps is not None:
            planned = run.config.settings["steps"]
            if Settings.parse({"steps": steps}).steps < planned:
                raise UserError(f"{path} is planned for {planned} steps. Give --steps above that.")
            run.config.settings["steps"] = steps
            run.save_config()
        _CONTINUE[run.config.kind](run)
    return run
