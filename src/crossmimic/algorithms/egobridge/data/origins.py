"""Which actions a network measures from the state."""

from collections.abc import Sequence

from crossmimic.core.chunk_settings import ChunkSettings
from crossmimic.kinematics.rig import Rig, RigSpec


def find_origins(rigs: Sequence[RigSpec], network: ChunkSettings) -> dict[str, str]:
    """Action -> state: the positions that every body that commands them also measures."""
    if not network.relative_actions:
        return {}
    built = [*map(Rig, rigs)]
    origins = [*map(_origins, built)]
    return {
        action: state
        for action, state in origins[0].items()
        if all(
            own.get(action) == state
            for own, rig in zip(origins, built, strict=True)
            if action in rig.body.action_names
        )
    }


def _origins(rig: Rig) -> dict[str, str]:
    """Of an arm, only the position: an orientation or a grip that builds on its error drifts."""
    if rig.arms:
        places = (name for arm in rig.arms for name in arm.names(turns=False))
        return {name: name for name in places if name in rig.body.state_names}
    return {
        name: rig.body.state_names[meaning.measured]
        for name, meaning in zip(rig.body.action_names, rig.spec.meanings, strict=True)
        if meaning.kind == "position" and meaning.measured is not None
    }
