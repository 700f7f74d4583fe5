"""JAX's modes that a program may have set for its own work, and that would break the models."""

from collections.abc import Iterator
from contextlib import contextmanager

import jax


@contextmanager
def usual_modes() -> Iterator[None]:
    """32-bit types, no mesh, and NumPy's promotion, in this thread. It also decorates."""
    with (
        jax.enable_x64(False),
        jax.set_mesh(None),
        jax.numpy_dtype_promotion("standard"),
        jax.numpy_rank_promotion("allow"),
    ):
        yield
