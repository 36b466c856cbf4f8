"""Open a dataset for a policy that is already trained, provided that the two fit."""

import math
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from crossmimic.algorithms.egobridge.data.demonstrations import Demonstrations
from crossmimic.core.errors import UserError, first_line
from crossmimic.core.files import StrPath
from crossmimic.data import meaning
from crossmimic.data.conversion import complete
from crossmimic.data.formats import open_demonstrations
from crossmimic.data.mapping import Entries, entry_for, read_mapping
from crossmimic.data.observations import observations
from crossmimic.models.chunk_policy import ChunkPolicy
from crossmimic.training import console
from crossmimic.training.folder import Run


def open_for(
    run: Run, policy: ChunkPolicy, path: StrPath, mapping: StrPath | None
) -> Demonstrations:
    """Its episodes that have the policy's cameras. The mapping is by default the run's own."""
    dataset, inputs = open_demonstrations(path), policy.spec.inputs
    entries = read_mapping(mapping, [path]) if mapping else _own_mapping(run)
    entry = entry_for(entries, path)
    if not mapping and Path(path).resolve() not in entries:
        # A copy of the target, or more of the same robot, if it has the columns that are named.
        with suppress(UserError):
            meaning.mapped(dataset, own := entry_for(entries, run.config.target[0]))
            entry = own
    if {inputs.head, *inputs.wrists} <= dataset.cameras.keys():
        entry = entry.model_copy(update={"head": inputs.head, "wrists": inputs.wrists})
    source = Demonstrations.checked(meaning.mapped(dataset, entry), entry)
    _require_fit(source, policy)
    cameras = source.cameras[: 1 + len(inputs.wrists)]
    if not (pictured := complete(source.dataset, cameras)):
        raise UserError(f"No episode of {path} has {' and '.join(cameras)}. Copy their pictures.")
    if lacking := len(source.dataset) - len(pictured):
        console.warn(f"{path}: {lacking} episodes lack their pictures, and are left out.")
    return replace(source, dataset=pictured, cameras=cameras)


def observed(
    policy: ChunkPolicy, source: Demonstrations, index: int, steps: Collection[int]
) -> Iterator[dict[str, Any]]:
    """As in training, cameras go by their role, since datasets may name them differently."""
    inputs = policy.spec.inputs
    own = (*source.cameras[: 1 + len(inputs.wrists)], *filter(None, [inputs.mask]))
    cameras = dict(zip(inputs.cameras, own, strict=True))
    return observations(source.dataset, index, steps, cameras, inputs.state)


def _own_mapping(run: Run) -> Entries:
    try:
        return read_mapping(run.config.mapping)
    except (UserError, OSError) as error:
        raise UserError(
            f"The mapping that {run.path} trained with no longer holds ({first_line(error)}). "
            "Give one for this dataset with --mapping."
        ) from error


def _require_fit(source: Demonstrations, policy: ChunkPolicy) -> None:
    dataset, rig, inputs = source.dataset, policy.rig.spec, policy.spec.inputs
    for kind in ("action", "state"):
        has, needs = (getattr(each.body, f"{kind}_names") for each in (dataset, rig))
        if has != needs:
            raise UserError(
                f"{dataset.path} has the {kind} ({', '.join(has)}), and the policy "
                f"({', '.join(needs)}). Give recordings of the same robot, or set `{kind}` and "
                "`names` in a --mapping."
            )
    if len(source.cameras) <= len(inputs.wrists) or inputs.mask not in (None, *dataset.cameras):
        raise UserError(
            f"The policy sees {', '.join(inputs.cameras)}, and {dataset.path} has "
            f"{', '.join(source.cameras)}. Set `head` and `wrists` in a --mapping."
        )
    per_step = any(each.kind == "change" for each in rig.meanings)
    if per_step and not math.isclose(dataset.fps, rig.fps, rel_tol=0.05):
        raise UserError(
            f"The policy commands changes at {rig.fps:g} steps a second, and {dataset.path} has "
            f"{dataset.fps:g}. Give recordings at the policy's rate."
        )
