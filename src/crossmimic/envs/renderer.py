"""A MuJoCo renderer that draws only what a small picture can show."""

import atexit
import os
import weakref
from contextlib import suppress
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from crossmimic.envs.headless import no_renderer


class Renderer:
    """Draws a model without shadows, reflections or multisampling."""

    def __init__(self, model: Any, height: int, width: int = 0) -> None:
        width = width or height
        model.vis.global_.offwidth, model.vis.global_.offheight = width, height
        quality = model.vis.quality
        quality.offsamples = quality.shadowsize = 0
        quality.numslices, quality.numstacks, quality.numquads = 8, 4, 1

        try:
            self._gl = _gl_context(max(height, width))
            self._gl.make_current()
            self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        except (ImportError, RuntimeError, AttributeError, mujoco.FatalError) as error:
            raise no_renderer(error) from error
        self.close = weakref.finalize(self, _free, self._gl, self._context)
        # Registered after EGL's own shutdown, and so run before it.
        atexit.register(self.close)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)

        self._model = model
        self._scene = mujoco.MjvScene(model, maxgeom=1000)
        self._scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = False
        self._scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False
        self._option = mujoco.MjvOption()
        self._camera = mujoco.MjvCamera()
        self._camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        self._viewport = mujoco.MjrRect(0, 0, width, height)
        self._bottom_up = np.empty((height, width, 3), np.uint8)

    def render(self, data: Any, camera: Any = 0) -> NDArray[np.uint8]:
        """`camera` is the number of one of the model's, or an `MjvCamera`."""
        self._gl.make_current()
        if not isinstance(camera, mujoco.MjvCamera):
            self._camera.fixedcamid, camera = camera, self._camera
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            self._model, data, self._option, None, camera, everything, self._scene
        )
        mujoco.mjr_render(self._viewport, self._scene, self._context)
        mujoco.mjr_readPixels(self._bottom_up, None, self._viewport, self._context)
        return self._bottom_up[::-1].copy()


def is_static(model: Any, camera: Any = 0) -> bool:
    if isinstance(camera, mujoco.MjvCamera):
        return bool(camera.type == mujoco.mjtCamera.mjCAMERA_FREE)
    fixed = model.cam_mode[camera] == mujoco.mjtCamLight.mjCAMLIGHT_FIXED
    return bool(fixed and model.cam_bodyid[camera] == 0)


def _gl_context(size: int) -> Any:
    if os.environ.get("MUJOCO_GL") == "egl":
        # A program that imported MuJoCo before us left mujoco.GLContext needing a display.
        from mujoco.egl import GLContext

        return GLContext(size, size)
    return mujoco.GLContext(size, size)


def _free(gl: Any, context: Any) -> None:
    # At exit, dm_control may have shut the display first, and freed all of it. Each backend has
    # an error of its own for that.
    with suppress(Exception):
        # OpenGL deletes from whichever context is current, which may be another renderer's.
        gl.make_current()
        context.free()
        gl.free()
