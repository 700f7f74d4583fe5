"""How much memory the devices have, and how much of it a run takes."""

import ctypes
import gc
import os
import platform
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import jax

from grmr_jax.errors import UserError
from grmr_jax.training.devices import Devices

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def peak_bytes(devices: Devices) -> int:
    """The most that one of this host's devices has held. On a CPU, the process's peak size."""
    if devices.platform == "cpu":
        return _peak_of_the_process()
    stats = (device.memory_stats() or {} for device in devices.mesh.local_devices)
    return max(each.get("peak_bytes_in_use", 0) for each in stats)


def held_bytes(devices: Devices) -> int:
    """What one of this host's devices holds now. On a CPU, the process's size."""
    if devices.platform != "cpu":
        return (devices.mesh.local_devices[0].memory_stats() or {}).get("bytes_in_use", 0)
    release_freed()
    if sys.platform == "linux":
        return _from_linux("VmRSS")
    import psutil

    return psutil.Process().memory_info().rss


def check_fit(step: jax.stages.Compiled, devices: Devices) -> None:
    """An accelerator refuses what it can't hold, but on a CPU the kernel would kill the run."""
    sizes = step.memory_analysis()
    if devices.platform == "cpu" and sizes:
        each = sizes.argument_size_in_bytes + sizes.temp_size_in_bytes
        needed, present = each * len(devices.mesh.local_devices), main_memory()
        if needed > present:
            raise _shortage(f"A step needs {needed / 2**30:.1f} GiB of {present / 2**30:.1f}")


@contextmanager
def explained() -> Iterator[None]:
    """Turns a device's lack of memory into advice."""
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:  # JAX raises either for it.
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        raise _shortage(str(error).splitlines()[0].rstrip(".")) from error


def main_memory() -> int:
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
    if limit != "max":
        return int(limit)
    if sys.platform == "win32":
        import psutil

        return psutil.virtual_memory().total
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _peak_of_the_process() -> int:
    """Each system tells it in its own way, through a module that the others may lack."""
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return _from_linux("VmHWM")


def _from_linux(field: str) -> int:
    status = Path("/proc/self/status").read_bytes()
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)".encode(), status)[0])


def _shortage(cause: str) -> UserError:
    return UserError(
        f"The run doesn't fit in memory. {cause}.\nRaise train.accumulate, which runs each batch "
        "in that many parts and gives the same update, until a device has one row at a time. "
        "On several devices, train.shard_state=true helps too. Both can change when a run resumes."
    )


def release_freed() -> None:
    """glibc keeps the gigabytes that loading and compiling have freed, unless it is asked."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
