"""What a player does to a decoded frame before it shows it."""

import functools
import threading

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from crossmimic.core.errors import UserError
from crossmimic.core.types import Frames

# The code points of ITU-T H.273. HDR's transfer functions are PQ and HLG.
_BT709, _BT2020, _HDR = 1, 9, (16, 18)


def displayed(frame: av.VideoFrame, pixel_aspect: float) -> Frames:
    """RGB as a player shows it. PyAV leaves HDR, turns and oblong pixels to its caller."""
    width = max(round(frame.width * pixel_aspect), 1)
    return np.ascontiguousarray(upright(to_rgb(frame, width), frame))


def to_rgb(frame: av.VideoFrame, width: int) -> Frames:
    """In standard range and colours, by the frame's own tags."""
    if not hasattr(frame, "color_trc"):
        return _with_lerobots_pyav(frame, width)
    is_wide = frame.color_trc in _HDR or frame.color_primaries == _BT2020
    kind = frame.format.name, frame.width, frame.height, frame.color_trc, frame.color_primaries
    converted = _reformatter(threading.get_ident(), *kind).reformat(
        frame,
        width=width,
        format="rgb24",
        dst_color_trc=_BT709 if is_wide else None,
        dst_color_primaries=_BT709 if is_wide else None,
        threads=1,
    )
    return np.asarray(converted.to_ndarray(), np.uint8)


def _with_lerobots_pyav(frame: av.VideoFrame, width: int) -> Frames:
    """LeRobot holds PyAV at version 15, which knows only the matrix of a frame's colours."""
    if frame.colorspace == _BT2020:
        raise UserError(
            f"PyAV {av.__version__} cannot convert HDR video. Film in SDR, or train in an "
            "environment without LeRobot, after `pip install 'av>=18'`."
        )
    # It heeds the matrix only on the way to another, and the range only when told.
    converted = frame.reformat(
        width, format="rgb24", dst_colorspace="ITU601", src_color_range=frame.color_range
    )
    return np.asarray(converted.to_ndarray(), np.uint8)


@functools.lru_cache(16)
def _reformatter(*_key: object) -> VideoReformatter:
    """One for each thread and kind of frame: for HDR, its tables take seconds to build."""
    return VideoReformatter()


def upright(pixels: Frames, frame: av.VideoFrame) -> Frames:
    """Turned and mirrored by the frame's display matrix, to the nearest quarter turn."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return pixels
    # It sends (x, y) to (a x + c y, b x + d y).
    (a, b), (c, d) = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2]
    if abs(b) > abs(a):
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
