"""A run's checkpoint, and the one before it to fall back on."""

from contextlib import suppress

from crossmimic.core.errors import UserError
from crossmimic.core.types import Tree
from crossmimic.models.weights import Damaged, read_tensors
from crossmimic.training import console
from crossmimic.training.folder import Run

LATEST, _PREVIOUS = "checkpoint", "checkpoint.previous"


def save_checkpoint(run: Run, checkpoint: Tree) -> None:
    """At no moment are there more than two on disk, or none."""
    previous = run.tensors_path(_PREVIOUS)
    previous.unlink(missing_ok=True)
    # The first has none before it, and some file systems have no links.
    with suppress(OSError):
        previous.hardlink_to(run.tensors_path(LATEST))
    try:
        run.save_tensors(LATEST, checkpoint)
    except UserError:
        previous.unlink(missing_ok=True)
        raise


def recover(run: Run) -> None:
    """Leave the run with its last good checkpoint, and with no damaged policy."""
    if run.has_tensors(_PREVIOUS):
        try:
            run.tensors(LATEST)
        except Damaged as error:
            _fall_back(run, error)
    if run.has_tensors(LATEST) and run.policy_path.exists():
        try:
            read_tensors(run.policy_path)
        except Damaged as error:
            run.tensors(LATEST)
            run.policy_path.unlink()
            console.warn(f"{error.fault} It will be written again, from the checkpoint.")


def _fall_back(run: Run, latest: Damaged) -> None:
    try:
        steps = int(run.tensors(_PREVIOUS)["steps"])
    except Damaged as error:
        raise UserError(f"{latest.fault} {error}") from error
    run.tensors_path(_PREVIOUS).replace(run.tensors_path(LATEST))
    console.warn(f"{latest.fault} Going on from the checkpoint before it, of step {steps}.")
