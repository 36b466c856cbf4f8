"""The C allocator's settings. They hold for a whole process, so only our own processes set them."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> None:
    """glibc hands large tensors back to the kernel, and faulting them in again slows updates."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_TRIM_THRESHOLD, 2**30)
        ctypes.CDLL(None).mallopt(_MMAP_THRESHOLD, 2**25)
