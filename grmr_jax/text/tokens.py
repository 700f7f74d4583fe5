"""Tokens with their character offsets, tags and lemmas, from spaCy."""

import logging
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Int, UInt64

from grmr_jax.errors import UserError
from grmr_jax.text import pipelines

if TYPE_CHECKING:
    from spacy.tokens import Doc

log = logging.getLogger(__name__)


class Tokens(NamedTuple):
    words: list[str]
    offsets: Int[np.ndarray, "tokens 2"]
    pos: Int[np.ndarray, " tokens"]
    ner: Int[np.ndarray, " tokens"]
    forms: UInt64[np.ndarray, "tokens 3"]  # Hashes of the word, its lower case and its lemma.


def exact_matches(passage: Tokens, question: Tokens) -> Bool[np.ndarray, "tokens 3"]:
    """Whether each passage token is in the question: as written, in lower case, as a lemma."""
    return (passage.forms[None] == question.forms[:, None]).any(axis=0)


class Tokenizer:
    def __init__(self, pipeline: str) -> None:
        self._nlp = pipelines.load(pipeline, "features.spacy", exclude=["parser", "senter"])
        self._lock = threading.Lock()  # A pipeline adds to its vocabulary as it reads.
        labels = self._nlp.pipe_labels
        # Tag 0 stands for none.
        self.pos_tags = ["", *labels.get("tagger", ())]
        self.ner_tags = ["", *labels.get("ner", ())]
        absent = [name for name in ("tagger", "ner", "lemmatizer") if not self._nlp.has_pipe(name)]
        if len(absent) == 3 and not pipeline.startswith(pipelines.BLANK):
            raise UserError(
                f"features.spacy: {pipeline!r} has no {' and no '.join(absent)}. Get a whole "
                "pipeline with: python -m spacy download en_core_web_sm. To do without POS and "
                "NER tags, set features.spacy=blank:en."
            )
        if absent and not pipeline.startswith(pipelines.BLANK):
            log.warning("The spaCy pipeline %r has no %s.", pipeline, " and no ".join(absent))
        self._pos_ids = {tag: index for index, tag in enumerate(self.pos_tags)}
        self._ner_ids = {tag: index for index, tag in enumerate(self.ner_tags)}

    def count(self, text: str) -> int:
        """Quickly, with no tags."""
        with self._forgetting():
            return sum(not token.is_space for token in self._nlp.make_doc(text))

    def passages(self, texts: Iterable[str]) -> list[Tokens]:
        return self._read(texts, batch_size=16)

    def questions(self, texts: Iterable[str]) -> list[Tokens]:
        """As `passages`, less the entity tags, which the model reads in passages alone."""
        return self._read(texts, batch_size=256, disable=["ner"])

    def _read(self, texts: Iterable[str], **options: Any) -> list[Tokens]:
        with self._forgetting():
            return list(map(self._tokens, self._nlp.pipe(texts, **options)))

    @contextmanager
    def _forgetting(self) -> Iterator[None]:
        """A pipeline would keep each new word for ever, in its vocabulary and with its lemma."""
        with self._lock, self._nlp.memory_zone():
            yield
            if self._nlp.has_pipe("lemmatizer"):
                getattr(self._nlp.get_pipe("lemmatizer"), "cache", {}).clear()

    def _tokens(self, doc: "Doc") -> Tokens:
        kept = [token for token in doc if not token.is_space]
        offsets = [(token.idx, token.idx + len(token)) for token in kept]
        forms = [(token.orth, token.lower, token.lemma or token.lower) for token in kept]
        return Tokens(
            words=[token.text for token in kept],
            offsets=np.array(offsets, np.int32).reshape(-1, 2),
            pos=np.array([self._pos_ids.get(token.tag_, 0) for token in kept], np.int16),
            ner=np.array([self._ner_ids.get(token.ent_type_, 0) for token in kept], np.int16),
            forms=np.array(forms, np.uint64).reshape(-1, 3),
        )
