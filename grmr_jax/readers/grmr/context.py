"""A pretrained encoder's states as further word vectors. It reads each text by itself, once."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from grmr_jax.layers.transformer import Transformer
from grmr_jax.readers.examples import pad
from grmr_jax.readers.grmr.inputs import EncoderWindows
from grmr_jax.text.pieces import Ids, PieceTokenizer
from grmr_jax.text.spans import Offsets


class Aligned(NamedTuple):
    """A text's word pieces, and the first piece of each of spaCy's tokens."""

    ids: Ids
    firsts: Int[np.ndarray, " tokens"]


class Aligner:
    def __init__(self, tokenizer: PieceTokenizer, window: int) -> None:
        self._tokenizer, self._window, self._frame = tokenizer, window, tokenizer.frame
        self._margins = len(self._frame.before) + len(self._frame.after)

    def align(self, text: str, offsets: Offsets) -> Aligned:
        [pieces] = self._tokenizer.passages([text])
        firsts = np.searchsorted(pieces.offsets[:, 1], offsets[:, 0], side="right")
        return Aligned(pieces.ids, firsts.clip(max=max(len(pieces.ids) - 1, 0)))

    def length(self, aligned: Aligned) -> int:
        """Tokens and pieces are padded to one length, so that batches need no more shapes."""
        return max(len(aligned.firsts), len(aligned.ids) + self._margins)

    def inputs(self, aligned: Aligned, length: int) -> EncoderWindows:
        """Windows that don't overlap, and are cut at the same places whatever the padding."""
        before, _, after = self._frame
        room, size = self._window - self._margins, min(length, self._window)
        starts = range(0, max(length - self._margins, 1), room)
        rows = [np.concatenate([before, aligned.ids[at : at + room], after]) for at in starts]
        ids = np.stack([pad(row, size) for row in rows])
        mask = np.arange(size) < np.array(list(map(len, rows)))[:, None]
        windows, places = np.divmod(aligned.firsts, room)
        firsts = (windows * size + len(before) + places).astype(np.int32)
        return EncoderWindows._make([ids, mask, pad(firsts, length)])


class LayerMix(nnx.Module):
    """A learned mean of all layers, since the last is bent to the task of pretraining."""

    def __init__(self, layers: int, *, frozen: bool) -> None:
        self.frozen = frozen  # The trainer sees to that. Here it turns the encoder's dropout off.
        self.logits = nnx.Param(jnp.zeros(layers))

    def __call__(
        self, encoder: Transformer, pieces: EncoderWindows, key: PRNGKeyArray | None
    ) -> Float[Array, "tokens width"]:
        def read(ids: Array, mask: Array, number: Array) -> list[Array]:
            own = None if key is None or self.frozen else jax.random.fold_in(key, number)
            return encoder.layers(encoder.embed(ids), jnp.zeros_like(ids), mask, key=own)

        windows = jax.vmap(read)(pieces.ids, pieces.mask, jnp.arange(pieces.ids.shape[0]))
        layers = [states.reshape(-1, states.shape[-1])[pieces.firsts] for states in windows]
        weights = jnp.unstack(jax.nn.softmax(self.logits[...]))
        mixed = sum(weight * states for weight, states in zip(weights, layers, strict=True))
        # A few features of a pretrained encoder are huge, and would saturate the LSTM's gates.
        return jnp.tanh(mixed) / 2
