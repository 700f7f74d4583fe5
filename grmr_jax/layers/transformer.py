"""BERT's encoder, for one sequence. RoBERTa and DistilBERT are the same model in other sizes."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, Real

from grmr_jax.layers.attention import MASKED
from grmr_jax.layers.linear import drop, split_key, uniform
from grmr_jax.layers.products import product
from grmr_jax.text.encoders import Architecture

Fused = Literal["cudnn", "xla"] | None


class Execution(NamedTuple):
    """How the encoder is run, as opposed to what it is."""

    dtype: DTypeLike = jnp.float32
    dropout: float = 0.0
    attention_dropout: float = 0.0
    fused_attention: Fused = None
    adapter_rank: int | None = None


def normal(shape: tuple[int, ...], rngs: nnx.Rngs) -> nnx.Param:
    return nnx.Param(0.02 * jax.random.normal(rngs.params(), shape))


class Dense(nnx.Module):
    def __init__(self, width: int, outputs: int, dtype: DTypeLike, rngs: nnx.Rngs) -> None:
        self.dtype = dtype
        self.kernel = normal((width, outputs), rngs)
        self.bias = nnx.Param(jnp.zeros(outputs))

    def __call__(self, states: Float[Array, "tokens width"]) -> Float[Array, "tokens outputs"]:
        return product("tw,wo->to", states, self.kernel[...], self.dtype) + self.bias[...]


class Adapted(Dense):
    """With a low-rank change to its kernel, as in Hu et al.'s LoRA. The change starts at zero."""

    def __init__(
        self, width: int, outputs: int, dtype: DTypeLike, rngs: nnx.Rngs, *, rank: int
    ) -> None:
        super().__init__(width, outputs, dtype, rngs)
        self.down = uniform((width, rank), width, rngs)
        self.up = nnx.Param(jnp.zeros((rank, outputs)))

    def __call__(self, states: Float[Array, "tokens width"]) -> Float[Array, "tokens outputs"]:
        narrow = product("tw,wr->tr", states, self.down[...], self.dtype)
        return super().__call__(states) + product("tr,ro->to", narrow, self.up[...], self.dtype)


class Block(nnx.Module):
    def __init__(self, sizes: Architecture, run: Execution, rngs: nnx.Rngs) -> None:
        self.heads, self.run = sizes.heads, run
        dense: Callable[..., Dense] = Dense
        if run.adapter_rank:
            dense = partial(Adapted, rank=run.adapter_rank)
        self.query_key_value = dense(sizes.width, 3 * sizes.width, run.dtype, rngs)
        self.attention_output = dense(sizes.width, sizes.width, run.dtype, rngs)
        self.attention_norm = _norm(sizes, rngs)
        self.expand = dense(sizes.width, sizes.inner_width, run.dtype, rngs)
        self.contract = dense(sizes.inner_width, sizes.width, run.dtype, rngs)
        self.output_norm = _norm(sizes, rngs)

    def __call__(
        self,
        states: Float[Array, "tokens width"],
        mask: Bool[Array, " tokens"],
        key: PRNGKeyArray | None,
    ) -> Float[Array, "tokens width"]:
        keys, rate = split_key(key, 3), self.run.dropout
        projected = self.query_key_value(states).reshape(states.shape[0], 3, self.heads, -1)
        attended = self.attention_output(attend(projected, mask, self.run, keys[0]))
        states = self.attention_norm(states + drop(attended, rate, keys[1]))
        transformed = self.contract(_gelu(self.expand(states)))
        return self.output_norm(states + drop(transformed, rate, keys[2]))


def attend(
    projected: Float[Array, "tokens 3 heads head_width"],
    mask: Bool[Array, " tokens"],
    run: Execution,
    key: PRNGKeyArray | None,
) -> Float[Array, "tokens width"]:
    """Self-attention, from each token's queries, keys and values."""
    dtype, rate, joined = run.dtype, run.attention_dropout, (mask.size, -1)
    if run.fused_attention and (key is None or not rate):  # The fused kernel has no dropout.
        length = jnp.maximum(mask.sum(dtype=jnp.int32), 1)[None]
        attended = jax.nn.dot_product_attention(
            *jnp.unstack(projected.astype(dtype), axis=1),
            query_seq_lengths=length,
            key_value_seq_lengths=length,
            implementation=run.fused_attention,
        )
        return jnp.where(mask[:, None], attended.reshape(joined), jnp.float32(0))
    queries, keys, values = jnp.unstack(projected, axis=1)
    scores = product("thd,uhd->htu", queries / queries.shape[-1] ** 0.5, keys, dtype)
    # The mask is added, since jax2onnx broadcasts a `where` over heads and windows wrongly.
    weights = drop(jax.nn.softmax(scores + jnp.where(mask, 0, MASKED)), rate, key)
    return product("htu,uhd->thd", weights, values, dtype).reshape(joined)


def fused_kernel(platform: str, dtype: DTypeLike, head_width: int) -> Fused:
    """cuDNN's takes 16-bit operands, and heads of these widths."""
    fits = dtype == jnp.bfloat16 and head_width in range(8, 129, 8)
    return "cudnn" if platform == "cuda" and fits else None


class Transformer(nnx.Module):
    def __init__(self, sizes: Architecture, run: Execution, *, rngs: nnx.Rngs) -> None:
        self.first_position, self.dropout = sizes.first_position, run.dropout
        self.words = normal((sizes.vocabulary, sizes.width), rngs)
        self.positions = normal((sizes.positions, sizes.width), rngs)
        self.segments = normal((sizes.segments, sizes.width), rngs) if sizes.segments else None
        self.norm = _norm(sizes, rngs)
        self.blocks = nnx.List([Block(sizes, run, rngs) for _ in range(sizes.layers)])

    def embed(self, ids: Int[Array, "*tokens"]) -> Float[Array, "*tokens width"]:
        return self.words[...][ids]

    def __call__(
        self, *inputs: Array, key: PRNGKeyArray | None = None
    ) -> Float[Array, "tokens width"]:
        """The last of the `layers`."""
        return self.layers(*inputs, key=key)[-1]

    def layers(
        self,
        embedded: Float[Array, "tokens width"],
        segments: Int[Array, " tokens"],
        mask: Bool[Array, " tokens"],
        places: Real[Array, " tokens"] | None = None,
        *,
        key: PRNGKeyArray | None = None,
    ) -> list[Float[Array, "tokens width"]]:
        """Each block's states, from `embed`'s output, with anything added.

        Padding comes last, unless the tokens' `places` are given and attention isn't fused.
        """
        keys = split_key(key, 1 + len(self.blocks))
        # Padding may run past the last position, and RoBERTa has a single segment.
        positions = self.first_position + (jnp.arange(mask.size) if places is None else places)
        embedded += _rows(self.positions[...], positions)
        if self.segments is not None:
            embedded += self.segments[...].take(segments, axis=0, mode="clip")
        states = [drop(self.norm(embedded), self.dropout, keys[0])]
        for block, block_key in zip(self.blocks, keys[1:], strict=True):
            states.append(block(states[-1], mask, block_key))
        return states[1:]


def _norm(sizes: Architecture, rngs: nnx.Rngs) -> nnx.LayerNorm:
    return nnx.LayerNorm(sizes.width, epsilon=sizes.epsilon, use_fast_variance=False, rngs=rngs)


def _gelu(inputs: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    return inputs * (1 + jax.lax.erf(inputs / 2**0.5)) / 2


def _rows(
    table: Float[Array, "rows width"], places: Real[Array, " tokens"]
) -> Float[Array, "tokens width"]:
    """A place that lies between two rows gets a blend of them."""
    if jnp.issubdtype(places.dtype, jnp.integer):
        return table.take(places, axis=0, mode="clip")
    floor, ceiling = jnp.floor(places), jnp.ceil(places)
    below, above = (_rows(table, each.astype(jnp.int32)) for each in (floor, ceiling))
    return below + (places - floor)[:, None] * (above - below)
