"""Word pieces with their character offsets, from an encoder's own tokenizer."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int
from tokenizers import BertWordPieceTokenizer, Encoding, Tokenizer

from grmr_jax import cache
from grmr_jax.errors import UserError
from grmr_jax.files import AnyPath, read_json, read_text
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
    def __init__(self, folder: AnyPath) -> None:
        self._tokenizer = _load(folder)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # "[SEP]" in a passage is ordinary text.
        pair = self._tokenizer.encode("a", "a")
        ids, owners = np.array(pair.ids, np.int32), pair.sequence_ids
        if (owners.count(0), owners.count(1)) != (1, 1):
            raise UserError(f"The tokenizer in {folder} is not one of BERT's or RoBERTa's kind.")
        question, passage = owners.index(0), owners.index(1)
        self.frame = Frame(ids[:question], ids[question + 1 : passage], ids[passage + 1 :])
        self.vocabulary = self._tokenizer.get_vocab_size()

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
    offsets = encoding.offsets
    kept = [index for index, (start, end) in enumerate(offsets) if text[start:end].strip()]
    bounds = np.array(offsets, np.int32).reshape(-1, 2)[kept]
    if kept and not text.isascii():  # BERT drops accents, which an answer must keep.
        for row, limit in zip(bounds, [*bounds[1:, 0], len(text)], strict=True):
            while row[1] < limit and unicodedata.category(text[row[1]]).startswith("M"):
                row[1] += 1
    return Pieces(np.array(encoding.ids, np.int32)[kept], bounds)


def _load(folder: AnyPath) -> Tokenizer:
    whole, vocabulary, options = (
        folder / name for name in (FILE, "vocab.txt", "tokenizer_config.json")
    )
    if not (whole.is_file() or vocabulary.is_file()):
        raise UserError(f"{folder} has neither {FILE} nor vocab.txt. Save the tokenizer there.")
    try:
        if whole.is_file():
            return Tokenizer.from_str(read_text(whole))
        chosen = read_json(options) if options.is_file() else {}
        built = BertWordPieceTokenizer(
            str(vocabulary),
            lowercase=chosen.get("do_lower_case", True),
            strip_accents=chosen.get("strip_accents"),
        )
    except Exception as error:  # The library raises nothing more specific.
        raise UserError(f"Cannot read the tokenizer in {folder}: {error}.") from error
    return Tokenizer.from_str(built.to_str())
