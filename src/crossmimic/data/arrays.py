"""Pictures and poses, from the arrays that HDF5 and zarr hold."""

import io
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from crossmimic.core.errors import UserError
from crossmimic.core.pictures import require_size
from crossmimic.core.types import Frames

_BLOCK_BYTES = 2**24
_FORMATS = ["JPEG", "PNG", "TIFF", "WEBP", "BMP"]


def pictures(array: Any, key: str, start: int, stop: int) -> Iterator[Frames]:
    """From an array (steps, height, width, 3) that stays on disk, a block at a time."""
    require_size(array.shape[1], array.shape[2], key)
    block = max(_BLOCK_BYTES // (array.dtype.itemsize * int(np.prod(array.shape[1:]))), 1)
    for first in range(start, stop, block):
        frames = array[first : min(first + block, stop)]
        if frames.dtype != np.uint8:
            low, high = frames.min(), frames.max()
            if not (low >= 0 and high <= 255) or (0 < high <= 1 and (frames % 1).any()):
                raise UserError(
                    f"{key} runs from {low:g} to {high:g}. Store pictures as numbers from 0 to 255."
                )
            frames = frames.round().astype(np.uint8)
        yield from frames


def decode_picture(content: Any) -> Frames:
    with Image.open(io.BytesIO(content), formats=_FORMATS) as picture:
        require_size(picture.height, picture.width, "It")
        return np.asarray(picture.convert("RGB"))


def picture_header(content: Any) -> tuple[int, int, int]:
    """The height, the width and the channels of an encoded picture. 8-bit grey is shown as RGB."""
    with Image.open(io.BytesIO(content), formats=_FORMATS) as picture:
        channels = 3 if picture.mode in ("P", "L") else len(picture.getbands())
        return picture.height, picture.width, channels


def chunk_files(folder: Path, array: Any, start: int, stop: int) -> Iterator[Path]:
    """The files in which a zarr array keeps its description and these steps."""
    yield from (folder / name for name in (".zarray", "zarr.json"))
    steps, *sizes = array.shards or array.chunks
    others = (range(-(-side // size)) for side, size in zip(array.shape[1:], sizes, strict=True))
    for place in itertools.product(range(start // steps, -(-stop // steps)), *others):
        yield folder / array.metadata.encode_chunk_key(place)


def poses_from_matrices(matrices: NDArray[Any]) -> NDArray[np.float64]:
    """(..., 4, 4) -> (..., 7). Where a matrix is no rigid motion, the pose is lost."""
    # Imported here, since it takes a third of a second and most formats do without it.
    from scipy.spatial.transform import Rotation

    poses = np.full((*matrices.shape[:-2], 7), np.nan)
    rotations = np.nan_to_num(matrices[..., :3, :3].astype(np.float64))
    error = np.abs(rotations @ rotations.swapaxes(-1, -2) - np.eye(3)).max((-1, -2))
    # A matrix that is stored column by column has its position in the last row.
    is_whole = np.abs(matrices[..., 3, :] - [0, 0, 0, 1]).max(-1) < 1e-3
    if (rigid := is_whole & (error < 0.05) & (np.linalg.det(rotations) > 0)).any():
        quaternions = Rotation.from_matrix(rotations[rigid]).as_quat(scalar_first=True)
        poses[rigid] = np.hstack([matrices[rigid][:, :3, 3], quaternions])
    return poses


def intrinsics(matrix: Any, steps: int) -> NDArray[np.float64]:
    """The column of a camera matrix, 3 by 3 or 3 by 4."""
    return np.tile(np.asarray(matrix, np.float64)[[0, 1, 0, 1], [0, 1, 2, 2]], (steps, 1))


ARIA_MATRIX, ARIA_SHAPE = ((266.5, 0, 320), (0, 266.5, 240)), (480, 640)
"""The pinhole camera that EgoMimic and EgoVerse undistort Aria's pictures to."""
