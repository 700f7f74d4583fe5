"""A setting of glibc's allocator. It holds for the whole process, so only commands choose it."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # From malloc.h.


def reuse_freed_memory() -> None:
    """Keep what is freed for the next step.

    On a CPU, XLA allocates a step's gigabytes of scratch space afresh. glibc would hand them back
    to the kernel each time, and faulting them in again takes a quarter of BERT's step. The price is
    a heap with holes in it, and so a higher peak.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)  # Any arena but the first maps its large blocks anyway.
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, -1)
