"""GRMR's features for a data set: made once, kept in the cache, and mapped into memory."""

import logging
from collections import defaultdict
from dataclasses import dataclass
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from grmr_jax.data.conversations import Conversation, Dataset, Kind, Turn
from grmr_jax.data.plan import Shape
from grmr_jax.errors import UserError
from grmr_jax.files import read_json, write_json
from grmr_jax.progress import progress
from grmr_jax.readers.examples import Targets, pad
from grmr_jax.readers.grmr.config import FeatureSpec
from grmr_jax.readers.grmr.inputs import Inputs, Passage, Question
from grmr_jax.readers.recipe import CONVERSATIONS, Features, read_prepared
from grmr_jax.text import cache, pipelines, vectors
from grmr_jax.text.config import FeatureConfig
from grmr_jax.text.spans import Offsets, gold_span
from grmr_jax.text.tokens import Tokenizer, Tokens, exact_matches

log = logging.getLogger(__name__)

FORMAT = 1  # Raise it with any change to what is stored or to how that is computed.


class Columns(NamedTuple):
    """One conversation's arrays. Each is stored end to end with those of the others."""

    words: Int[np.ndarray, " tokens"]  # Rows of the table of vectors.
    pos: Int[np.ndarray, " tokens"]
    ner: Int[np.ndarray, " tokens"]
    offsets: Offsets
    question_words: Int[np.ndarray, " words"]
    question_lengths: Int[np.ndarray, " turns"]
    matches: Bool[np.ndarray, "turns*tokens 3"]
    targets: Int[np.ndarray, "turns 4"]


@dataclass(frozen=True)
class GrmrExample:
    granularity: ClassVar[Shape] = Shape(tokens=16, turns=4, question_tokens=8)

    passage: str
    turns: tuple[Turn, ...]
    columns: Columns
    table: vectors.Table

    @property
    def offsets(self) -> Offsets:
        return self.columns.offsets

    @property
    def targets(self) -> Int[np.ndarray, "turns 4"]:
        return self.columns.targets

    @property
    def shape(self) -> Shape:
        return Shape(len(self.offsets), len(self.turns), int(self.columns.question_lengths.max()))

    def inputs(self, shape: Shape) -> Inputs:
        columns, (tokens, turns, question_tokens) = self.columns, shape
        passage = self.table[columns.words], columns.pos, columns.ner, columns.words >= 0
        mask = np.arange(question_tokens) < pad(columns.question_lengths, turns)[:, None]
        words = np.zeros((*mask.shape, self.table.shape[1]), np.float32)
        words[mask] = self.table[columns.question_words]
        matches = pad(columns.matches.reshape(len(self.turns), -1, 3), turns, tokens)
        return Inputs(
            Passage._make(pad(column, tokens) for column in passage),
            Question._make([words, mask, matches]),
            asked=np.arange(turns) < len(self.turns),  # type: ignore[arg-type]
        )


def prepare(dataset: Dataset, config: FeatureConfig) -> Path:
    """The folder that holds these features, which are computed unless the cache has them."""
    sources = {
        "pipeline": pipelines.fingerprint(config.spacy),
        "vectors": vectors.fingerprint(config.vectors),
    }
    libraries = version("spacy"), version("spacy-lookups-data")
    inputs = FORMAT, dataset.fingerprint(), sources, libraries
    return cache.cached("grmr", inputs, lambda folder: _build(folder, dataset, config, sources))


def open_features(folder: Path) -> Features:
    """Needs neither spaCy nor the word vectors."""
    dataset, header = read_prepared(folder), folder / "features.json"
    if not (header.exists() and read_json(header)["format"] == FORMAT):
        raise UserError(
            f"{folder} was prepared for another reader or release. Run `grmr prepare` again."
        )

    def array(name: str) -> np.ndarray:
        return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))

    ends, table = array("lengths").cumsum(axis=0)[:-1].T, array("vectors")
    columns = map(np.split, map(array, Columns._fields), ends)
    examples = [
        GrmrExample(conversation.passage, conversation.turns, Columns(*own), table)
        for conversation, *own in zip(_with_turns(dataset), *columns, strict=True)
    ]
    return Features(folder, FeatureSpec(**read_json(header)["spec"]), dataset, examples)


def _with_turns(dataset: Dataset) -> list[Conversation]:
    return [conversation for conversation in dataset.conversations if conversation.turns]


def _build(folder: Path, dataset: Dataset, config: FeatureConfig, sources: dict[str, str]) -> None:
    tokenizer, conversations = Tokenizer(config.spacy), _with_turns(dataset)
    passages = tokenizer.passages(conversation.passage for conversation in conversations)
    questions = tokenizer.questions(turn.question for turn in dataset.turns())
    vocabulary: dict[str, int] = defaultdict(lambda: len(vocabulary))
    rows = [
        _columns(each, next(passages), list(islice(questions, len(each.turns))), vocabulary)
        for each in progress(conversations, "Featurising", "conversations")
    ]
    table = vectors.look_up(config.vectors, list(vocabulary))
    log.info("%.1f%% of %d distinct words have a vector.", 100 * table.any(1).mean(), len(table))

    for name, column in zip(Columns._fields, zip(*rows, strict=True), strict=True):
        np.save(folder / name, np.concatenate(column))
    np.save(folder / "lengths", [list(map(len, row)) for row in rows])
    np.save(folder / "vectors", table)
    (folder / CONVERSATIONS).write_bytes(dataset.to_json())
    tags = {"pos_tags": tokenizer.pos_tags, "ner_tags": tokenizer.ner_tags}
    spec = {**sources, **tags, "word_width": table.shape[1]}
    write_json(folder / "features.json", {"format": FORMAT, "spec": spec})


def _columns(
    conversation: Conversation, passage: Tokens, questions: list[Tokens], vocabulary: dict[str, int]
) -> Columns:
    def rows(*texts: Tokens) -> Int[np.ndarray, " words"]:
        return np.array([vocabulary[word] for text in texts for word in text.words], np.int32)

    def targets(turn: Turn) -> Targets:
        if turn.answer is None:
            return Targets()
        if turn.answer.kind is not Kind.SPAN:
            return Targets.of(turn.answer, None)
        span = gold_span(conversation.passage, passage.offsets, turn.answer)
        return Targets.of(turn.answer, span)

    return Columns(
        words=rows(passage),
        pos=passage.pos,
        ner=passage.ner,
        offsets=passage.offsets,
        question_words=rows(*questions),
        question_lengths=np.array([len(question.words) for question in questions], np.int32),
        matches=np.concatenate([exact_matches(passage, question) for question in questions]),
        targets=np.array(list(map(targets, conversation.turns)), np.int32),
    )
