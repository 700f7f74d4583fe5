"""The processes that share a run. Each runs the same program, and the first writes the files."""

import json
import os
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from grmr_jax.errors import UserError


def join(coordinator: str, hosts: int | None, host: int | None) -> None:
    """Meet the others at an address, or with "auto" as Slurm, Open MPI or a TPU pod has it."""
    # That service would take SIGTERM for itself, even while there is nothing to save.
    jax.config.update("jax_enable_preemption_service", False)
    # A host that fails waits this long for the others before it takes them down.
    options: dict[str, Any] = {"shutdown_timeout_seconds": 60}
    if coordinator != "auto":
        # Left alone, JAX would search for a cluster, and listen on every interface.
        options |= {
            "coordinator_address": coordinator,
            "coordinator_bind_address": os.environ.get("JAX_COORDINATOR_BIND_ADDRESS", coordinator),
            "cluster_detection_method": "deactivate",
        }
    try:
        jax.distributed.initialize(num_processes=hosts, process_id=host, **options)
    except (ValueError, RuntimeError) as error:
        raise UserError(
            f"Cannot join the other hosts: {error}\nOutside Slurm, Open MPI and TPU pods, give "
            "each --coordinator ADDRESS:PORT --hosts N --host I, with I from 0 to N - 1."
        ) from error


def is_first() -> bool:
    return jax.process_index() == 0


def highest(*values: int) -> list[int]:
    """The highest of each value over all hosts."""
    if jax.process_count() == 1:
        return list(map(int, values))
    return multihost_utils.process_allgather(np.array(values, np.int32)).max(axis=0).tolist()


def on_first(action: Callable[[], object]) -> None:
    """When all have got here the first host acts. The others wait, and fail if it does."""
    highest(0)
    failed = 1
    try:
        if is_first():
            action()
        failed = 0
    finally:
        [failed] = highest(failed)
    if failed:
        raise UserError("The first host has stopped. Its output gives the cause.")


def as_on_first(value: Any) -> Any:
    """The first host's `value`, through JSON. Hosts may see a shared folder at different ages."""
    text = json.dumps(value).encode() if is_first() else b""
    [length] = highest(len(text))
    return json.loads(bytes(highest(*text.ljust(length, b"\0"))))
