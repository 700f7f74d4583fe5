"""Word pieces with their character offsets, from an encoder's own tokenizer."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Int
from tokenizers import Encoding, Tokenizer

from grmr_jax import cache
from grmr_jax.errors import UserError
from grmr_jax.files import read_text
from grmr_jax.locations import AnyPath
from grmr_jax.text.spans import Offsets

FILE = "tokenizer.json"

Ids = Int[np.ndarray, " pieces"]


class Pieces(NamedTuple):
    ids: Ids
    offsets: Offsets


class Frame(NamedTuple):
    """The special tokens around a question and a passage: [CLS], [SEP] and [SEP] for BERT."""

    before: Ids
    between: Ids
    after: Ids

    @property
    def size(self) -> int:
        return sum(map(len, self))


class PieceTokenizer:
    def __init__(self, tokenizer: Tokenizer, origin: object) -> None:
        self._tokenizer = tokenizer
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # "[SEP]" in a passage is ordinary text.
        pair = self._tokenizer.encode("a", "a")
        ids, owners = np.array(pair.ids, np.int32), pair.sequence_ids
        if not (0 in owners and 1 in owners):
            raise UserError(f"The tokenizer in {origin} is not one of BERT's or RoBERTa's kind.")
        question, passage = owners.index(0), owners.index(1)
        between, after = ids[question + owners.count(0) : passage], ids[passage + owners.count(1) :]
        self.frame = Frame(ids[:question], between, after)
        self.vocabulary = self._tokenizer.get_vocab_size()

    @classmethod
    def stored(cls, folder: AnyPath) -> Self:
        """That of a trained model, which needs no settings beside it."""
        text = read_text(folder / FILE)
        try:
            return cls(Tokenizer.from_str(text), folder)
        except Exception as error:  # The library raises nothing more specific.
            raise UserError(f"Cannot read the tokenizer in {folder}: {error}.") from error

    def to_json(self) -> str:
        return self._tokenizer.to_str()

    def fingerprint(self) -> str:
        return cache.digest(self.rows())

    def rows(self) -> dict[str, int]:
        return self._tokenizer.get_vocab()

    def passages(self, texts: Sequence[str]) -> list[Pieces]:
        encodings = self._tokenizer.encode_batch(texts, add_special_tokens=False)
        return list(map(_visible, texts, encodings))

    def phrase(self, text: str) -> Ids:
        """A question or an answer, cut up as it would be after another word."""
        text = f" {text.strip()}"
        return _visible(text, self._tokenizer.encode(text, add_special_tokens=False)).ids


def _visible(text: str, encoding: Encoding) -> Pieces:
    """RoBERTa has pieces for white space, on which no answer should start or end."""
    offsets = [(end - len(text[start:end].lstrip()), end) for start, end in encoding.offsets]
    kept = [index for index, (start, end) in enumerate(offsets) if start < end]
    bounds = np.array(offsets, np.int32).reshape(-1, 2)[kept]
    if kept and not text.isascii():  # BERT drops accents, which an answer must keep.
        for row, limit in zip(bounds, [*bounds[1:, 0], len(text)], strict=True):
            while row[1] < limit and unicodedata.category(text[row[1]]).startswith("M"):
                row[1] += 1
    return Pieces(np.array(encoding.ids, np.int32)[kept], bounds)
