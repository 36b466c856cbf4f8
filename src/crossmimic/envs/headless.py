"""Simulators with no display, no environment variable and no greeting."""

import ctypes.util
import functools
import importlib
import os
import sys
from contextlib import suppress

import farama_notifications

from crossmimic.core.errors import INSTALL_EGL, UserError


@functools.cache
def prepare_simulators() -> None:
    """Call before one is imported, which is when each reads these. A user's own choice stays."""
    # pygame greets on stdout, where the JSON goes.
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    farama_notifications.notifications.pop("gymnasium_robotics", None)
    if sys.platform != "linux":
        return
    _load_triton()
    if not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
        # Otherwise pygame looks for a screen and a speaker, and complains.
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
        os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    if ctypes.util.find_library("EGL"):
        os.environ.setdefault("MUJOCO_GL", "egl")
        # For pictures this small, Mesa's worker threads cost more than they save.
        os.environ.setdefault("LP_NUM_THREADS", "0")


def _load_triton() -> None:
    """PyTorch's CUDA builds import it with their first optimiser. By then Mesa has loaded another
    LLVM, and Triton would bind to that and crash. So it comes first, and keeps to its own symbols.
    """
    flags = sys.getdlopenflags()
    sys.setdlopenflags(flags | getattr(os, "RTLD_DEEPBIND", 0))
    try:
        with suppress(ImportError):
            importlib.import_module("triton")
    finally:
        sys.setdlopenflags(flags)


def no_renderer(cause: Exception) -> UserError:
    return UserError(
        f"OpenGL did not start ({cause}). On Debian or Ubuntu, install it with: {INSTALL_EGL}"
    )
