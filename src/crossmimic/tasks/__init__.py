"""The benchmarks, each with its simulator, looks and expert. No code below names one.

Each folder's `task.py` holds its `Task`s, and is imported when one of them is first used.
"""

from pathlib import Path

from crossmimic.tasks import dm_control, metaworld

BUILT_IN = {
    **dict.fromkeys(dm_control.NAMES, "crossmimic.tasks.dm_control.task:WITHOUT_EXPERT"),
    **dict.fromkeys(dm_control.EXPERTS, "crossmimic.tasks.dm_control.task:WITH_EXPERT"),
    **dict.fromkeys(metaworld.NAMES, "crossmimic.tasks.metaworld.task:METAWORLD"),
    "adroit-door": "crossmimic.tasks.adroit.task:DOOR",
    "adroit-hammer": "crossmimic.tasks.adroit.task:HAMMER",
    "pusht": "crossmimic.tasks.pusht.task:PUSHT",
    "pusht-circle": "crossmimic.tasks.pusht.task:PUSHT",
    "so101-pick": "crossmimic.tasks.so101.task:PICK",
    "drawer": "crossmimic.tasks.drawer.task:ARM",
    "drawer-hand": "crossmimic.tasks.drawer.task:HAND",
    "laundry": "crossmimic.tasks.laundry.task:ARMS",
    "laundry-hands": "crossmimic.tasks.laundry.task:HANDS",
}
GYMNASIUM_EXPERTS = {file.stem: file for file in Path(__file__).parent.glob("*.safetensors")}
"""For stock environments, by their id."""
