"""One step of an LSTM."""

from collections.abc import Sequence

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from grmr_jax.layers.linear import Linear

State = tuple[Float[Array, "*directions hidden"], Float[Array, "*directions hidden"]]

# sigmoid(x) = (1 + tanh(x / 2)) / 2, so one vectorised tanh serves all four gates.
SCALES = 0.5, 0.5, 1.0, 0.5


def lstm_update(
    gates: Float[Array, "*directions gates"], cell: Float[Array, "*directions hidden"]
) -> State:
    """The next output and cell, from the input, forget, candidate and output gates' logits."""
    scales = jnp.repeat(jnp.array(SCALES), cell.shape[-1])
    return gated(jnp.split(jnp.tanh(gates * scales), 4, axis=-1), cell)


def gated(
    tanhs: Sequence[Float[Array, "*directions hidden"]], cell: Float[Array, "*directions hidden"]
) -> State:
    """The same, from the tanh of each gate's scaled logits."""
    write, keep, candidate, show = tanhs
    cell = (1 + keep) / 2 * cell + (1 + write) / 2 * candidate
    return (1 + show) / 2 * jnp.tanh(cell), cell


def gate_biases(hidden: int, *, write: float, keep: float, show: float) -> Float[Array, " gates"]:
    """First biases for the input, forget and output gates. The candidate's is 0."""
    return jnp.repeat(jnp.array([write, keep, 0.0, show], jnp.float32), hidden)


class LSTMCell(nnx.Module):
    def __init__(self, width: int, hidden: int, *, rngs: nnx.Rngs) -> None:
        self.gates = Linear(width + hidden, 4 * hidden, rngs=rngs)

    def __call__(self, state: State, inputs: Float[Array, "*rows width"]) -> State:
        output, cell = state
        return lstm_update(self.gates(inputs, output), cell)


class PassingCell(LSTMCell):
    """It starts out giving its input back, with a little of what came before."""

    def __init__(self, width: int, *, rngs: nnx.Rngs) -> None:
        super().__init__(width, width, rngs=rngs)
        self.gates.kernel[...] += jnp.eye(2 * width, 4 * width, k=2 * width).at[width:].set(0)
        self.gates.bias[...] = gate_biases(width, write=2, keep=-2, show=2)
