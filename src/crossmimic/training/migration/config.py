"""config.json of format 1, in today's terms. The file itself is left as it is."""

from typing import Any

_RENAMED = {
    "imitate": {"horizon": "n_step"},
    "expert": {"horizon": "n_step"},
    "cotrain": {"discount": "pair_discount"},
}
# They shaped no stored weights, so a run that goes on takes today's constants.
_REMOVED = {"noise_clip", "start_steps", "representation_weight", "bandwidth"}
_MOVED = {
    "crossmimic.imitation.adversarial:": "crossmimic.algorithms.eb_laifo.reward:",
    "crossmimic.imitation.methods.": "crossmimic.algorithms.eb_laifo.baselines.",
}


def upgraded_config(stored: dict[str, Any]) -> dict[str, Any]:
    if stored["format_version"] > 1:
        return stored
    renamed, given = _RENAMED[stored["kind"]], dict(stored["settings"])
    settings = {renamed.get(name, name): given[name] for name in given if name not in _REMOVED}
    for name in {"reward_model", "representation_loss"} & settings.keys():
        for old, new in _MOVED.items():
            settings[name] = settings[name].replace(old, new)
    return stored | {"format_version": 2, "settings": settings}
