"""Ours: before a static camera, give the videos the simulator's background.

The shift fires the edges of floors and walls, which differ from look to look. An encoder that has
only ever seen the simulator's would take the videos' for parts of the body.
"""

import numpy as np
import torch
from numpy.typing import NDArray

from crossmimic.core.types import Tree
from crossmimic.data import packed_frames
from crossmimic.data.packed_frames import Planes

_LASTING, _FRAMES = 0.7, 1000


def swap_background(videos: Tree, simulator: Tree) -> None:
    """Both are snapshots of replays of events. The videos' is changed in place."""
    (shown, is_shown), (own, is_own) = _background(videos), _background(simulator)
    for chunk in videos["columns"]["planes"].split(_FRAMES):
        planes = _unpacked(chunk)
        swapped = np.where(is_shown & is_own & (planes == shown), own, planes)
        chunk.copy_(torch.from_numpy(packed_frames.pack(swapped, 2)))


def _background(replay: Tree) -> tuple[Planes, NDArray[np.bool_]]:
    """What each pixel mostly shows, and whether it does so both at the starts and throughout.

    So the body is left out: a held pose is not there at first, and the first one does not last.
    """
    stored = replay["columns"]["planes"]
    frames, firsts = (
        _unpacked(each[:: len(each) // _FRAMES + 1])
        for each in (stored, stored[replay["ages"] == 0])
    )
    usual = np.median(frames, 0).astype(np.int8)
    throughout, at_first = ((each == usual).mean(0) >= _LASTING for each in (frames, firsts))
    return usual, throughout & at_first


def _unpacked(packed: torch.Tensor) -> Planes:
    return packed_frames.unpacked(packed[:, None], 2).numpy()
