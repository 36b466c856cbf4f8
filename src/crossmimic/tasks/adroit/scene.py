"""Gymnasium-Robotics' models, with the paper's camera, gains and looks."""

import importlib.metadata
from typing import Any

import mujoco

from crossmimic.core.errors import unknown_name
from crossmimic.tasks.adroit.goals import Goal

LOOKS = "default", "light", "color"
CAMERA = "top"

_RED = [1, 0, 0, 1]
_MESHES, _SHAPES, _HIDDEN = 1, 4, 3
"""Groups of geoms: the hand as it is usually drawn, as it collides, and one that is not shown."""


def build(goal: Goal, look: str) -> Any:
    if look not in LOOKS:
        raise unknown_name("look", look, LOOKS)
    # Importing the package would register its environments, and print a notice.
    package = importlib.metadata.distribution("gymnasium-robotics")
    file = package.locate_file(f"gymnasium_robotics/envs/assets/adroit_hand/{goal.file}")
    spec = mujoco.MjSpec.from_file(str(file))
    spec.worldbody.add_camera(name=CAMERA, pos=[0, 0, goal.camera_height], euler=[0, 0, 3.14])
    model = spec.compile()

    for index in range(model.actuator("A_WRJ1").id, model.nu):
        servo = model.actuator(index)
        gain = 10 if servo.name.startswith("A_WRJ") else 1
        servo.gainprm[:3], servo.biasprm[:3] = (gain, 0, 0), (0, -gain, 0)
    _draw_the_hand_as_it_collides(model)
    if look == "light":
        model.light_diffuse[0] = 0.1
    if look == "color":
        model.material("tablecube").rgba = 0.1, 0.3, 0.8, 1
        model.geom_rgba[(model.geom_rgba == _RED).all(1)] = 0, 1, 0, 1
    return model


def _draw_the_hand_as_it_collides(model: Any) -> None:
    """Its meshes take four times as long, for detail that a small picture cannot show."""
    meshes, shapes = model.geom_group == _MESHES, model.geom_group == _SHAPES
    model.geom_group[meshes], model.geom_group[shapes] = _HIDDEN, _MESHES
    skin = model.material("MatViz")
    model.geom_matid[shapes], model.geom_rgba[shapes] = skin.id, skin.rgba
