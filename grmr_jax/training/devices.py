"""The devices that a batch is split over, their precision, and compiling for them."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax.sharding import AxisType, Mesh, NamedSharding

from grmr_jax.files import cache_root

T = TypeVar("T")

AXIS = "rows"
SPLIT, SHARED = jax.P(AXIS), jax.P()
_PATIENCE = "xla_cpu_collective_call_terminate_timeout_seconds"


class Devices:
    """Each holds all the weights and an equal share of a batch's rows."""

    def __init__(self, batch_size: int, max_cpu_devices: int = 1) -> None:
        _configure_jax(max_cpu_devices)
        devices = jax.devices()[:batch_size]
        self.mesh = Mesh(devices, (AXIS,), axis_types=(AxisType.Auto,))
        self.rows = -(-batch_size // len(devices)) * len(devices)
        self._first = devices[0]
        # JAX says "gpu" for every maker's.
        is_nvidia = self._first.device_kind.startswith(("NVIDIA", "Tesla", "Quadro"))
        self.platform = "cuda" if is_nvidia else self._first.platform

    def __str__(self) -> str:
        return f"{self.mesh.size} x {self._first.device_kind}"

    def dtype(self, precision: str) -> jnp.dtype:
        if precision == "auto":
            precision = "bfloat16" if self._has_bfloat16() else "float32"
        return jnp.dtype(precision)

    def share(self, tree: T) -> T:
        return jax.device_put(tree, NamedSharding(self.mesh, SHARED))

    def split(self, tree: T) -> T:
        return jax.device_put(tree, NamedSharding(self.mesh, SPLIT))

    def map(self, function: Callable[[Any, Any], T], results: jax.P) -> Callable[[Any, Any], T]:
        """`function(shared, rows)`, run by each device on its own rows."""
        specs = SHARED, SPLIT
        return jax.shard_map(
            function, mesh=self.mesh, in_specs=specs, out_specs=results, check_vma=False
        )

    def jit(self, function: Callable[..., T], donate: tuple[int, ...] = ()) -> Callable[..., T]:
        options = {"xla_cpu_prefer_vector_width": 512} if self.platform == "cpu" else {}
        return jax.jit(function, donate_argnums=donate, compiler_options=options)

    def prefetch(self, make: Callable[[Any], T], requests: Iterable[Any]) -> Iterator[T]:
        """`make(request)` on the devices, for each request. The next is made while one is used."""
        with ThreadPoolExecutor(1) as worker:
            waiting = []
            for request in requests:
                waiting.append(worker.submit(lambda request: self.split(make(request)), request))
                if len(waiting) > 1:
                    yield waiting.pop(0).result()
            yield from (future.result() for future in waiting)

    def _has_bfloat16(self) -> bool:
        if self.platform == "cpu":
            features = Path("/proc/cpuinfo")
            return features.exists() and "bf16" in features.read_text()
        return self.platform != "cuda" or float(self._first.compute_capability) >= 8


def _configure_jax(max_cpu_devices: int) -> None:
    """Defaults for whatever the user has not chosen."""
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(cache_root() / "compiled"))
    flags = os.environ.get("XLA_FLAGS", "")
    if _PATIENCE not in flags:
        # By default XLA aborts the process when one CPU device waits a minute for another.
        os.environ["XLA_FLAGS"] = f"{flags} --{_PATIENCE}=86400".strip()
    if jax.config.values["jax_num_cpu_devices"] < 0 and "device_count" not in flags:
        # Much of a step keeps only one core busy, so cores become devices with rows of their own.
        # That can't be changed once the program has computed anything.
        with contextlib.suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", min(_cores(), max_cpu_devices))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
