"""GRMR's examples without spaCy or word vectors, for `grmr check`."""

import re
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from grmr_jax.data.conversations import Conversation
from grmr_jax.readers.grmr.columns import tabulate
from grmr_jax.readers.grmr.config import FeatureSpec
from grmr_jax.readers.grmr.featuriser import GrmrExample
from grmr_jax.text.config import FeatureConfig
from grmr_jax.text.tokens import Tokens

WORD_WIDTH, POS_TAGS, NER_TAGS = 300, 51, 19  # As with GloVe and en_core_web_sm.


class _AtSpaces:
    def passages(self, texts: Iterable[str]) -> list[Tokens]:
        return list(map(_tokens, texts))

    questions = passages


def stand_in_examples(
    conversations: Sequence[Conversation], config: FeatureConfig
) -> tuple[FeatureSpec, list[GrmrExample]]:
    named = re.fullmatch(r"random:(\d{1,4})", config.vectors)
    width = int(named[1]) if named else WORD_WIDTH
    pos, ner = (tuple(map(str, range(count))) for count in (POS_TAGS, NER_TAGS))
    spec = FeatureSpec(pipeline="", vectors="", word_width=width, pos_tags=pos, ner_tags=ner)
    tokenizer: Any = _AtSpaces()
    rows, words = tabulate(tokenizer, conversations)
    table = np.random.default_rng(0).normal(0, 0.3, (len(words), width)).astype(np.float32)
    pairs = zip(conversations, rows, strict=True)
    return spec, [GrmrExample(each.passage, each.turns, columns, table) for each, columns in pairs]


def _tokens(text: str) -> Tokens:
    words = text.split()
    offsets = np.array([each.span() for each in re.finditer(r"\S+", text)], np.int32).reshape(-1, 2)
    codes = np.array([zlib.crc32(word.encode()) for word in words], np.uint64)
    pos, ner = ((codes % count).astype(np.int16) for count in (POS_TAGS, NER_TAGS))
    return Tokens(words, offsets, pos, ner, np.stack([codes] * 3, axis=1))
