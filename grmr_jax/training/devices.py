"""The devices that a batch is split over, their precision, and compiling for them."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding

from grmr_jax.ahead import in_background
from grmr_jax.modes import usual_modes

AXIS = "rows"
SPLIT, SHARED = jax.P(AXIS), jax.P()
_LAUNCH = threading.Lock()


class Devices:
    """Each takes an equal share of a batch's rows. `rows` is how many they take at once."""

    def __init__(self, rows: int, precision: str = "auto", chosen: Sequence[Any] = ()) -> None:
        # Every host must take part, even one that gets nothing but padding.
        usual = jax.devices() if jax.process_count() > 1 else jax.devices()[:rows]
        self.mesh = _mesh_of(chosen or usual)
        self.rows = -(-rows // self.mesh.size) * self.mesh.size
        self.shared = NamedSharding(self.mesh, SHARED)
        self._first = self.mesh.local_devices[0]
        # JAX says "gpu" for every maker's.
        is_nvidia = self._first.device_kind.startswith(("NVIDIA", "Tesla", "Quadro"))
        self.platform = "cuda" if is_nvidia else self._first.platform
        if precision == "auto":
            precision = "bfloat16" if self._has_bfloat16() else "float32"
        self.dtype = jnp.dtype(precision)

    def __str__(self) -> str:
        hosts = f" of {jax.process_count()} hosts" if jax.process_count() > 1 else ""
        return f"{self.mesh.size} x {self._first.device_kind}{hosts}"

    def sharding(self, shape: tuple[int, ...]) -> NamedSharding:
        """Split along the first axis that the devices divide, if there is one."""
        for axis, size in enumerate(shape):
            if size % self.mesh.size == 0:
                return NamedSharding(self.mesh, jax.P(*[None] * axis, AXIS))
        return self.shared

    def place[T](self, tree: T, shardings: Any = None) -> T:
        """From arrays that every host has whole. By default every device gets a copy."""

        def place_one(leaf: Any, sharding: NamedSharding) -> jax.Array:
            return jax.make_array_from_callback(leaf.shape, sharding, np.asarray(leaf).__getitem__)

        return jax.tree.map(place_one, tree, jax.tree.broadcast(shardings or self.shared, tree))

    def rows_for(self, examples: int) -> int:
        """Fewer than `rows` for little input, in so few sizes that compilations soon stop."""
        each = -(-examples // self.mesh.size)
        return min(self.rows, self.mesh.size << (each - 1).bit_length())

    def own(self, rows: int) -> range:
        """This host's share of a batch of `rows`."""
        hosts = [device.process_index for device in self.mesh.devices.flat]
        each, first = rows // len(hosts), hosts.index(jax.process_index())
        return range(each * first, each * (first + len(self.mesh.local_devices)))

    def split[T](self, tree: T) -> T:
        """A whole batch, from this host's own rows of it."""
        return jax.make_array_from_process_local_data(NamedSharding(self.mesh, SPLIT), tree)

    def map[T](self, function: Callable[[Any, Any], T], results: jax.P) -> Callable[[Any, Any], T]:
        """`function(shared, rows)`, run by each device on its own rows."""
        specs = SHARED, SPLIT
        return jax.shard_map(
            function, mesh=self.mesh, in_specs=specs, out_specs=results, check_vma=False
        )

    def jit(self, function: Callable[..., Any], results: Any, donate: tuple[int, ...] = ()) -> Any:
        """`results` is the shardings of what it returns."""

        @wraps(function)
        def precise(*arguments: Any) -> Any:
            """By default a TPU would round float32 operands to bfloat16, and a GPU to TF32."""
            with jax.default_matmul_precision("highest" if self.dtype == jnp.float32 else None):
                return function(*arguments)

        options = {"xla_cpu_prefer_vector_width": 512} if self.platform == "cpu" else {}
        return jax.jit(
            precise, out_shardings=results, donate_argnums=donate, compiler_options=options
        )

    def prefetch[T](
        self, make: Callable[[Any, range], T], requests: Iterable[Any], own: range
    ) -> Iterator[T]:
        """`make(request, own)` on the devices. The next is made while one is used."""
        placed = usual_modes()(lambda request: self.split(make(request, own)))
        return in_background(placed, requests)

    def _has_bfloat16(self) -> bool:
        if self.platform == "cpu":
            features = Path("/proc/cpuinfo")
            return features.exists() and "bf16" in features.read_text()
        return self.platform != "cuda" or float(self._first.compute_capability) >= 8


def launched_in_turn[T](program: Callable[..., T]) -> Callable[..., T]:
    """Lets one thread start a program at a time. Two that reach the devices in opposite orders
    would wait for each other for ever.
    """

    def launch(*arguments: Any) -> T:
        with _LAUNCH:
            return program(*arguments)

    return launch


def _mesh_of(devices: Sequence[Any]) -> Mesh:
    """In the hosts' order, so that each host's rows of a batch are neighbours."""
    ordered = sorted(devices, key=lambda device: device.process_index)
    return Mesh(ordered, (AXIS,), axis_types=(AxisType.Auto,))
