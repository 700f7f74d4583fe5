"""Settings that hold for a whole process. The commands choose them, and the library never does."""

import contextlib
import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from grmr_jax import api

if TYPE_CHECKING:
    from grmr_jax.dialogs.reader import Reader

_POLICY = Path("/sys/kernel/mm/transparent_hugepage/enabled")
_PATIENCE = "xla_cpu_collective_call_terminate_timeout_seconds"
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
    if _runs_on_cpu() and _POLICY.exists() and "[madvise]" in _POLICY.read_text():
        # The user's own come last, and so prevail.
        tunables = f"glibc.malloc.hugetlb=1:{os.environ.get('GLIBC_TUNABLES', '')}".rstrip(":")
        changes = {"GLIBC_TUNABLES": tunables, _MARK: "1"}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | changes)


def configure_jax(max_cpu_devices: int, *, with_other_hosts: bool = False) -> None:
    """Defaults for whatever the user has not chosen. It must come before any computing."""
    import jax

    from grmr_jax.files import compiled_programs

    # Only the first host writes to the cache. If it alone found a program there, the others would
    # wait a day for its share of XLA's autotuning.
    is_alone = not (with_other_hosts or jax.distributed.is_initialized())
    if is_alone and not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(compiled_programs()))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    flags = os.environ.get("XLA_FLAGS", "")
    if _PATIENCE not in flags:
        # By default XLA aborts the process when one CPU device waits a minute for another.
        os.environ["XLA_FLAGS"] = f"{flags} --{_PATIENCE}=86400".strip()
    if jax.config.values["jax_num_cpu_devices"] < 0 and "device_count" not in flags:
        # Cores become devices with rows of their own, unless the program has computed already.
        with contextlib.suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", min(_cores(), max_cpu_devices))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _runs_on_cpu() -> bool:
    """Told without importing JAX, which reaches an accelerator only through a plug-in."""
    if chosen := os.environ.get("JAX_PLATFORMS"):
        return chosen.partition(",")[0] == "cpu"
    return not (find_spec("jax_plugins") or find_spec("libtpu"))


def configure_for(model: str) -> None:
    """As suits the reader of this run or bundle."""
    from grmr_jax.runs.stores import find_model

    configure_jax(find_model(model).read()[0].model.max_cpu_devices)


def load(model: str, changes: api.Changes) -> "Reader":
    configure_for(model)
    return api.load(model, changes)
