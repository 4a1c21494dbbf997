"""Settings for the whole process. The command owns its process; the library leaves its host's alone."""

import atexit
import ctypes
import gc
import os
import platform

# glibc's names for the settings of `mallopt`.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def tune_process() -> None:
    """Call before NumPy is imported."""
    # Our own threads fill the cores, and OpenBLAS's would spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and geometry make many objects and few cycles, so searches for cycles are mostly wasted.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if platform.libc_ver()[0] == "glibc":
        _reuse_freed_memory()


def _reuse_freed_memory() -> None:
    """By default each tile's arrays go back to the kernel, and faulting them in again costs a fifth more."""
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_THRESHOLD, 32 << 20)
    mallopt(_M_TRIM_THRESHOLD, 1 << 30)
    mallopt(_M_ARENA_MAX, 1)
