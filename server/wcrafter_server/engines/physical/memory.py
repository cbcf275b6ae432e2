"""Keeps a frame's memory for the next frame."""

import ctypes
import platform

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3  # the options of glibc's mallopt
_KEPT_BYTES, _PAD_BYTES, _LARGEST_REUSED_BYTES = 512 << 20, 64 << 20, 32 << 20  # it allows the last no higher


def reuse_freed_memory() -> None:
    """glibc hands large arrays back to the kernel, which then has to zero every page of the next ones."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, _LARGEST_REUSED_BYTES)
        mallopt(_TRIM_THRESHOLD, _KEPT_BYTES)
        mallopt(_TOP_PAD, _PAD_BYTES)
