"""Data and an encoder that have a config's real sizes, and that need no download."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from grmr_jax.data import sources
from grmr_jax.data.conversations import Answer, Conversation, Dataset, Kind, Turn
from grmr_jax.locations import local_folder, locate
from grmr_jax.readers import prepared
from grmr_jax.text import encoders
from grmr_jax.text.pieces import PieceTokenizer

SAMPLE = 400  # Conversations.
WORDS = [f"w{number}" for number in range(90)]


class Official(NamedTuple):
    conversations: dict[str, int]
    tokens: Sequence[int]  # At _QUANTILES, as are the turns. They are those of a 5% sample.
    turns: Sequence[int]


_QUANTILES = 0, 0.1, 0.5, 0.9, 0.99, 1
_QUESTION_TOKENS = 3, 4, 7, 10, 15, 24
OFFICIAL = {
    "coqa": Official(
        {"train": 7199, "dev": 500}, (100, 220, 335, 413, 530, 1010), (1, 10, 16, 20, 21, 25)
    ),
    "quac": Official(
        {"train": 11567, "dev": 1000}, (280, 355, 476, 663, 1460, 1860), (4, 4, 7, 10, 12, 12)
    ),
}
ASSUMED = "coqa:train[:330]"

_BASE = {"family": "bert", "vocabulary": 30522, "positions": 512, "segments": 2, "layers": 12}
_BASE |= {"width": 768, "inner_width": 3072, "heads": 12}
_ROBERTA = _BASE | {"family": "roberta", "vocabulary": 50265, "positions": 514, "segments": 1}
_DISTILBERT = _BASE | {"family": "distilbert", "vocabulary": 28996, "segments": 0, "layers": 6}
PRESET_ENCODERS = {
    "google-bert/bert-base-uncased": _BASE,
    "distilbert/distilbert-base-cased-distilled-squad": _DISTILBERT,
    "deepset/roberta-base-squad2": _ROBERTA,
    "deepset/tinyroberta-squad2": _ROBERTA | {"layers": 6},
}


class Size(NamedTuple):
    tokens: int
    questions: Sequence[int]  # The tokens of each.


def is_present(source: str) -> bool:
    return sources.is_split(source) or locate(source).exists()


def sizes_of(source: str) -> list[Size]:
    """Of each conversation. Words and marks are counted, which is close to any reader's tokens."""
    named = sources.SPLIT.fullmatch(source)
    known = OFFICIAL.get(named["name"]) if named else None
    if not (named and known and named["split"] in known.conversations):
        folder = local_folder(source)
        dataset = prepared.read(folder) if folder else sources.load(source)
        return [
            Size(_tokens(each.passage), [_tokens(turn.question) for turn in each.turns])
            for each in dataset.with_turns()
        ]
    rng = np.random.default_rng(0)
    count = len(range(known.conversations[named["split"]])[sources.part_of(named)])

    def drawn(sizes: Sequence[int], count: int) -> list[int]:
        return np.interp(rng.random(count), _QUANTILES, sizes).round().astype(int).tolist()

    pairs = zip(drawn(known.tokens, count), drawn(known.turns, count), strict=True)
    return [Size(tokens, drawn(_QUESTION_TOKENS, turns)) for tokens, turns in pairs]


def conversations(sizes: Sequence[Size]) -> Dataset:
    """Random words in a sample of these sizes, with the longest among them."""
    rng, ordered = np.random.default_rng(0), sorted(sizes)

    def conversation(place: int) -> Conversation:
        tokens, questions = ordered[place]
        words = rng.choice(WORDS, max(tokens, 1))
        words[19::20] = "."
        ends = np.cumsum(np.char.str_len(words) + 1) - 1

        def turn(number: int, length: int) -> Turn:
            end = int(ends[word := rng.integers(len(words))])
            answer = Answer(str(words[word]), Kind.SPAN, end - len(words[word]), end)
            return Turn(f"{place}#{number}", " ".join(rng.choice(WORDS, length)), answer)

        return Conversation(place, " ".join(words), tuple(map(turn, range(10**9), questions)))

    places = np.linspace(len(sizes) - 1, 0, min(len(sizes), SAMPLE)).round().astype(int)
    return Dataset("coqa", tuple(map(conversation, places.tolist())))


def encoder(name: str) -> encoders.Encoder:
    """Only an encoder on the Hub that no preset uses needs a download, of its small files."""
    if known := not local_folder(name) and PRESET_ENCODERS.get(name.partition("@")[0]):
        sizes = encoders.Architecture.model_validate(known)
    else:
        sizes = encoders.read_architecture(encoders.locate(name, weights=False))
    pieces = ["[UNK]", "[CLS]", "[SEP]", ".", *WORDS][: sizes.vocabulary]
    tokenizer = Tokenizer(models.WordLevel({each: n for n, each in enumerate(pieces)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    spec = encoders.EncoderSpec(architecture=sizes, tokenizer="", weights="")
    return encoders.Encoder(spec, PieceTokenizer(tokenizer, name))


def _tokens(text: str) -> int:
    return len(re.findall(r"\w+|\S", text))
