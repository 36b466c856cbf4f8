"""Named appearances of dm_control scenes. A look changes what is drawn, never the physics.

But for `inverted`, the values are those of the EB-LAIfO authors' walker experiments. Every
dm_control task has the same sky, floor, body material and headlight, so the looks fit them all.
"""

from collections.abc import Mapping

# XPath into the scene's files -> the attributes to set there.
Look = Mapping[str, Mapping[str, str]]

_SKY = ".//texture[@name='skybox']"
_FLOOR = ".//texture[@name='grid']"
_BODY = ".//material[@name='self']"
_HEADLIGHT = ".//headlight"

_MINT_TO_RED = {"rgb1": ".570 .811 .834", "rgb2": ".493 .011 .082"}
_MOVED_LAMP = {".//light[@mode='trackcom']": {"pos": "-.03 -1.96 1.33"}}


def _headlight(ambient: float, diffuse: float, specular: float) -> Look:
    levels = {"ambient": ambient, "diffuse": diffuse, "specular": specular}
    return {_HEADLIGHT: {name: f"{level} {level} {level}" for name, level in levels.items()}}


LOOKS: Mapping[str, Look] = {
    "default": {},
    "light": {**_headlight(0.62, 0.94, 0.41), **_MOVED_LAMP},
    "dim": {**_headlight(0.125, 0.40, -0.0625), **_MOVED_LAMP},
    "body": {_BODY: {"rgba": ".811 .834 .493 .893"}},
    "floor": {_FLOOR: _MINT_TO_RED},
    "background": {_SKY: _MINT_TO_RED},
    "full": {
        _SKY: _MINT_TO_RED,
        _FLOOR: {"rgb1": ".331 .430 .852", "rgb2": ".011 .260 .400"},
        _BODY: {"rgba": ".979 .608 .106 .917"},
    },
    "inverted": {
        _SKY: {"rgb1": ".95 .95 .9", "rgb2": ".8 .7 .6"},
        _FLOOR: _MINT_TO_RED,
        _BODY: {"rgba": ".08 .05 .05 1"},
    },
}
