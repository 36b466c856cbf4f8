"""The settings of `imitate` and `train-expert` in format 1."""

from typing import Any

_PARTS = {
    "crossmimic.imitation.adversarial:": "crossmimic.algorithms.eb_laifo.reward:",
    "crossmimic.imitation.methods.": "crossmimic.algorithms.eb_laifo.baselines.",
}
# Now constants. A run with another value keeps the setting: it acts, but will not resume.
_REMOVED = {"noise_clip": 0.3, "teacher_share": 0.75, "start_steps": 80, "representation_weight": 1}


def upgraded(settings: dict[str, Any]) -> dict[str, Any]:
    settings = {
        "n_step" if name == "horizon" else name: value
        for name, value in settings.items()
        if (name, value) not in _REMOVED.items()
    }
    for name in {"reward_model", "representation_loss"} & settings.keys():
        for old, new in _PARTS.items():
            settings[name] = settings[name].replace(old, new)
    return settings
