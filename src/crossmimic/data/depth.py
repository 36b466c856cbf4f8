"""Tell depth maps from colour cameras. No policy here reads depth."""

import re
from collections.abc import Collection, Mapping, Sequence

_NAMED_DEPTH = re.compile(r"(?!.*(rgb|colou?r)).*depth", re.IGNORECASE)
# Narrower arrays are point clouds, poses or chunks of actions.
_LEAST_SIDE = 32


def depth_among(shapes: Mapping[str, Sequence[int]], cameras: Collection[str]) -> tuple[str, ...]:
    """Of arrays by the shape of one step, some of which could be read as `cameras`.

    Depth is often stored as a colour picture, and then only its name tells. It is not trusted
    where it would leave no camera, since a depth camera films in colour too.
    """
    has_colour = not all(map(_NAMED_DEPTH.match, cameras))

    def is_depth(key: str, shape: Sequence[int]) -> bool:
        if key in cameras:
            return has_colour and bool(_NAMED_DEPTH.match(key))
        sides = [side for side in shape if side > 1]
        is_map = len(sides) == 2 and min(sides) >= _LEAST_SIDE and not _is_mask(key)
        return is_map or (len(sides) >= 2 and bool(_NAMED_DEPTH.match(key)))

    return tuple(key for key, shape in shapes.items() if is_depth(key, shape))


def is_depth_picture(key: str, channels: int) -> bool:
    return channels == 1 and not _is_mask(key)


def _is_mask(key: str) -> bool:
    return bool(re.search("mask|segment", key, re.IGNORECASE))
