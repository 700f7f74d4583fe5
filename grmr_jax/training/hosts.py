"""The processes that share a run. Each runs the same program, and the first writes the files."""

import json
import os
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding
from jaxtyping import Array, Int

from grmr_jax.errors import UserError
from grmr_jax.training.devices import SHARED, SPLIT, configure_jax, mesh_of


def join(coordinator: str, hosts: int | None, host: int | None) -> None:
    """Meet the others at an address, or with "auto" as Slurm, Open MPI or a TPU pod has it."""
    configure_jax(max_cpu_devices=1)
    # That service would take SIGTERM for itself, even while there is nothing to save.
    jax.config.update("jax_enable_preemption_service", False)
    # A host that fails waits this long for the others before it takes them down.
    options: dict[str, Any] = {"shutdown_timeout_seconds": 60}
    if coordinator != "auto":
        # Left alone, JAX would probe for a cluster, and listen on every interface.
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


def highest(*values: int) -> Int[Array | np.ndarray, " values"]:
    """The highest of each value over all hosts. Nothing waits until the result is read."""
    if jax.process_count() == 1:
        return np.array(values)
    sharding, maximum = _reduction()
    own = np.tile(np.array(values, np.int32), (jax.local_device_count(), 1))
    return maximum(jax.make_array_from_process_local_data(sharding, own))


def on_first(action: Callable[[], object]) -> None:
    """When all have got here the first host acts. The others wait, and fail if it does."""
    highest(0).tolist()
    failed = True
    try:
        if is_first():
            action()
        failed = False
    finally:
        [failed] = highest(failed).tolist()
    if failed:
        raise UserError("The first host has stopped. Its output gives the cause.")


def as_on_first(value: Any) -> Any:
    """The first host's `value`, through JSON. Hosts may see a shared folder at different ages."""
    text = json.dumps(value).encode() if is_first() else b""
    [length] = highest(len(text)).tolist()
    return json.loads(bytes(highest(*text.ljust(length, b"\0")).tolist()))


@cache
def _reduction() -> tuple[NamedSharding, Callable[[Array], Array]]:
    mesh = mesh_of(jax.devices())
    maximum = jax.jit(partial(jnp.max, axis=0), out_shardings=NamedSharding(mesh, SHARED))
    return NamedSharding(mesh, SPLIT), maximum
