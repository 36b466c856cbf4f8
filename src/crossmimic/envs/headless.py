"""OpenGL with no display and no environment variable."""

import ctypes.util
import functools
import os
import sys

from crossmimic.core.errors import INSTALL_EGL, UserError


@functools.cache
def prefer_headless() -> None:
    """Choose EGL on Linux, unless the user chose otherwise. MuJoCo reads this on import."""
    # pygame greets on stdout, where the JSON goes.
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    if sys.platform == "linux" and ctypes.util.find_library("EGL"):
        os.environ.setdefault("MUJOCO_GL", "egl")
        # For pictures this small, Mesa's worker threads cost more than they save.
        os.environ.setdefault("LP_NUM_THREADS", "0")


def no_renderer(cause: Exception) -> UserError:
    return UserError(
        f"OpenGL did not start ({cause}). On Debian or Ubuntu, install it with: {INSTALL_EGL}"
    )
