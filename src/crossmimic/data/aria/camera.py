"""The RGB camera of a VRS file, upright and undistorted, through projectaria-tools."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from crossmimic.core.errors import missing_extra
from crossmimic.core.types import Frames
from crossmimic.data.arrays import ARIA_MATRIX, ARIA_SHAPE

try:
    from projectaria_tools.core import calibration, data_provider, sensor_data
except ImportError as error:
    raise missing_extra("Reading Project Aria's VRS files", "aria") from error

_LABEL = "camera-rgb"


class Camera:
    def __init__(self, file: Path) -> None:
        with _quiet():
            self._provider = provider = data_provider.create_vrs_data_provider(str(file))
            self._stream = provider and provider.get_stream_id_from_label(_LABEL)
            if self._stream is None:
                raise ValueError("it is not a VRS file with an RGB camera")
            clock = sensor_data.TimeDomain.DEVICE_TIME
            self.times = np.array(provider.get_timestamps_ns(self._stream, clock)) / 1e9
        self.fps = float(provider.get_nominal_rate_hz(self._stream))
        self._fisheye = provider.get_device_calibration().get_camera_calib(_LABEL)
        # The first glasses have their camera on its side.
        self._turned = provider.get_device_version() == calibration.DeviceVersion.Gen1
        self._pinhole = calibration.get_linear_camera_calibration(
            *(ARIA_SHAPE if self._turned else ARIA_SHAPE[::-1]),
            ARIA_MATRIX[0][0],
            _LABEL,
            self._fisheye.get_transform_device_camera(),
        )
        turn = calibration.rotate_camera_calib_cw90deg
        upright = turn(self._pinhole) if self._turned else self._pinhole
        self.mount = np.array(upright.get_transform_device_camera().to_matrix())
        self.intrinsics = np.array([*upright.get_focal_lengths(), *upright.get_principal_point()])

    def frames(self) -> Iterator[Frames]:
        for index in range(len(self.times)):
            with _quiet():
                image, _ = self._provider.get_image_data_by_index(self._stream, index)
            if not image.is_valid():
                raise ValueError(f"picture {index} cannot be decoded")
            raw = image.to_numpy_array()
            flat = calibration.distort_by_calibration(raw, self._pinhole, self._fisheye)
            yield np.ascontiguousarray(np.rot90(flat, -1 if self._turned else 0))


@contextmanager
def _quiet() -> Iterator[None]:
    """The library logs every stream that it opens from C++, and has no switch for that."""
    sys.stdout.flush()
    kept = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    try:
        with Path(os.devnull).open("wb") as nowhere:
            for descriptor in kept:
                os.dup2(nowhere.fileno(), descriptor)
        yield
    finally:
        for descriptor, copy in kept.items():
            os.dup2(copy, descriptor)
            os.close(copy)
