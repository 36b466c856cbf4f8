"""The settings of `imitate` and `train-expert` in format 1."""

from typing import Any

_PARTS = {
    "crossmimic.imitation.adversarial:": "crossmimic.algorithms.eb_laifo.reward:",
    "crossmimic.imitation.methods.": "crossmimic.algorithms.eb_laifo.baselines.",
}


def upgraded(settings: dict[str, Any]) -> dict[str, Any]:
    settings = dict(settings)
    for name in {"reward_model", "representation_loss"} & settings.keys():
        for old, new in _PARTS.items():
            settings[name] = settings[name].replace(old, new)
    return settings
