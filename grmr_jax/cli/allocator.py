"""A setting of glibc's allocator. It holds for the whole process, so only commands choose it."""

import os
import sys
from pathlib import Path

_POLICY = Path("/sys/kernel/mm/transparent_hugepage/enabled")
_MARK = "GRMR_RESTARTED"


def restart_with_huge_pages() -> None:
    """Where Linux gives them only on request. glibc reads the setting once, as a process starts.

    On a CPU, XLA maps a step's gigabytes of scratch space afresh. Faulting them in 4 kB at a time
    takes a quarter of BERT's step.
    """
    # A notebook or a debugger that runs the command within itself must not be started again.
    launches = ["-m", "grmr_jax", *sys.argv[1:]], sys.argv if Path(sys.argv[0]).is_file() else None
    if _MARK in os.environ or sys.orig_argv[1:] not in launches:
        return
    if _POLICY.exists() and "[madvise]" in _POLICY.read_text():
        # The user's own come last, and so prevail.
        tunables = f"glibc.malloc.hugetlb=1:{os.environ.get('GLIBC_TUNABLES', '')}".rstrip(":")
        changes = {"GLIBC_TUNABLES": tunables, _MARK: "1"}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | changes)
