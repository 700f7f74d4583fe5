"""One step of an LSTM."""

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from grmr_jax.layers.linear import Linear

State = tuple[Float[Array, "*directions hidden"], Float[Array, "*directions hidden"]]


def lstm_update(
    gates: Float[Array, "*directions gates"], cell: Float[Array, "*directions hidden"]
) -> State:
    """The next output and cell, from the input, forget, candidate and output gates' logits."""
    # sigmoid(x) = (1 + tanh(x / 2)) / 2, so one vectorised tanh serves all four gates.
    scale = jnp.repeat(jnp.array([0.5, 0.5, 1.0, 0.5]), cell.shape[-1])
    write, keep, candidate, show = jnp.split(jnp.tanh(gates * scale), 4, axis=-1)
    cell = (1 + keep) / 2 * cell + (1 + write) / 2 * candidate
    return (1 + show) / 2 * jnp.tanh(cell), cell


class LSTMCell(nnx.Module):
    def __init__(self, width: int, hidden: int, *, rngs: nnx.Rngs) -> None:
        self.gates = Linear(width + hidden, 4 * hidden, rngs=rngs)

    def __call__(self, state: State, inputs: Float[Array, "*rows width"]) -> State:
        output, cell = state
        return lstm_update(self.gates(inputs, output), cell)
