"""Where each task keeps its tables of results and its demo."""

from pathlib import Path

_TASKS = Path(__file__).parent

TABLE_FILES = {
    "walker": _TASKS / "dm_control/walker.toml",
    "untuned": _TASKS / "untuned.toml",
    "noise": _TASKS / "dm_control/noise.toml",
    "adroit": _TASKS / "adroit/adroit.toml",
    "pusht": _TASKS / "pusht/pusht.toml",
    "pusht-video": _TASKS / "pusht/pusht-video.toml",
    "pusht-human": _TASKS / "pusht/pusht-human.toml",
    "drawer": _TASKS / "drawer/drawer.toml",
    "drawer-video": _TASKS / "drawer/drawer-video.toml",
    "laundry": _TASKS / "laundry/laundry.toml",
    "hands": _TASKS / "hand/hands.toml",
    "multitask": _TASKS / "hand/multitask.toml",
}
DEMO_FILES = {
    "video": _TASKS / "dm_control/demo.toml",
    "cotrain": _TASKS / "pusht/demo.toml",
    "hand": _TASKS / "hand/demo.toml",
}
