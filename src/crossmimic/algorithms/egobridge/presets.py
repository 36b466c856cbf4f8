"""What each preset changes in `CotrainSettings`, for each network."""

from collections.abc import Mapping
from typing import Any

Values = Mapping[str, Any]

TIMING = {"keypoints": (1.6, 0.4), "ensemble": (1.2, 0.5), "transformer": (2, 0.5)}
"""With `fast`, the seconds that a chunk lasts, and those of it that are carried out."""

# Ours, for real cameras. Smaller pictures lower its `size`.
ENSEMBLE: Values = {
    "seconds": 1.2,
    "horizon": 12,
    "size": 224,
    "stages": 1,
    "learning_rate": 6e-3,
    "steps": 7000,
    "eval_every": 1000,
    "warmup_steps": 100,
    "weight_decay": 0.2,
    "bfloat16": True,
}

# Ours, for a hand's videos. Five episodes of the robot would soon be known by heart.
_WAYPOINTS: Values = {
    "steps": 1500,
    "eval_every": 750,
    "executed": 8,
    "batch": 40,
    "target_share": 0.2,
}

_FAST_TRANSFORMER: Values = {
    "seconds": 2,
    "horizon": 32,
    "executed": 25,
    "width": 64,
    "batch": 32,
    "steps": 3000,
    "eval_every": 500,
    "recolour_wrists": 0.4,
    "wrist_dropout": 0.1,
    "share_state": True,
    "bfloat16": True,
}
# Table 5.
_PAPER: Values = {
    "bfloat16": True,
    "width": 512,
    "executed": 8,
    "temperature": 1,
    "relative_actions": False,
    "steps": 130_000,
    "eval_every": 10_000,
    "save_seconds": 900,
    "balance_datasets": False,
    "reflect_sources": False,
    "warmup_steps": 500,
    "decay": "cosine",
    "weight_decay": 1e-6,
    "gradient_clip": 0,
    "average_power": 0.75,
    "alpha": 0.2,
    "alignment_start": 0,
    "normalize_features": False,
}
# Tables 3 and 4.
_PAPER_TRANSFORMER: Values = {
    **_PAPER,
    "seconds": 2,
    "horizon": 100,
    "executed": 25,
    "size": 224,
    "width": 256,
    "depth": 16,
    "heads": 8,
    "dropout": 0.1,
    "smooth_below": 1,
    "stages": 4,
    "tune_stem": True,
    "halve_wrists": False,
    "steps": 120_000,
    "learning_rate": 5e-5,
    "decay": "linear",
    "weight_decay": 1e-4,
    "average_power": 0,
    "blur": 0.05,
    # The paper adds 0.7 of it to the sum of two domains' losses, and we take their mean.
    "alpha": 0.35,
}
SMOKE: Values = {
    "steps": 20,
    "batch": 8,
    "width": 16,
    "eval_every": 10,
    "eval_episodes": 1,
    "background": False,
}
_SMOKE_RESNET: Values = {**SMOKE, "size": 32, "stages": 1, "depth": 1, "stem_weights": "none"}

PRESETS: Mapping[str, Mapping[str, Values]] = {
    "fast": {
        "keypoints": {},
        "waypoints": _WAYPOINTS,
        "unet": {},
        "ensemble": ENSEMBLE,
        "transformer": _FAST_TRANSFORMER,
    },
    "paper": {
        "keypoints": _PAPER,
        "waypoints": {**_PAPER, "target_share": _WAYPOINTS["target_share"]},
        "unet": _PAPER,
        "ensemble": {**ENSEMBLE, **_PAPER},
        "transformer": _PAPER_TRANSFORMER,
    },
    "smoke": {
        "keypoints": SMOKE,
        "waypoints": SMOKE,
        "unet": SMOKE,
        "ensemble": {**ENSEMBLE, **_SMOKE_RESNET, "members": 2},
        "transformer": {**_SMOKE_RESNET, "seconds": 2, "executed": 50},
    },
}
"""By preset, and then by network."""
