"""Random text in CoQA's layout, for the benchmarks that are given no file."""

import json
import random
from collections.abc import Iterable, Sequence
from pathlib import Path

from grmr_jax.text import encoders

QUESTION = 12  # Tokens.
WORDS = [f"w{number:05}" for number in range(20000)]  # Each is one token to spaCy.


def single_pieces() -> list[str]:
    """Words that are one piece each to BERT-base."""
    vocabulary = encoders.locate("google-bert/bert-base-uncased", weights=False) / "vocab.txt"
    return [word for word in vocabulary.read_text().split() if word.isascii() and word.isalpha()]


def write_stories(path: Path, words: Sequence[str], stories: int, tokens: int, turns: int) -> Path:
    return _write(path, words, [(tokens, turns)] * stories)


def write_mixed(path: Path, words: Sequence[str], stories: int) -> Path:
    """With lengths that vary about as much as CoQA's do."""
    rng = random.Random(path.name)
    return _write(
        path, words, [(rng.randint(200, 500), rng.randint(10, 21)) for _ in range(stories)]
    )


def _write(path: Path, words: Sequence[str], sizes: Iterable[tuple[int, int]]) -> Path:
    rng = random.Random(0)

    def story(number: int, tokens: int, turns: int) -> dict[str, object]:
        passage, numbers = rng.choices(words, k=tokens), range(1, turns + 1)
        questions = (" ".join(rng.choices(words, k=QUESTION)) for _ in numbers)
        return {
            "id": number,
            "story": " ".join(passage),
            "questions": [{"turn_id": n, "input_text": next(questions)} for n in numbers],
            "answers": [{"turn_id": n, "input_text": rng.choice(passage)} for n in numbers],
        }

    path.write_text(json.dumps({"data": [story(n, *size) for n, size in enumerate(sizes)]}))
    return path
