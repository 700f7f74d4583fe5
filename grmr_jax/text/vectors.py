"""Frozen word vectors: from a GloVe file, from a spaCy pipeline, or random ones for the demo."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float32

from grmr_jax.errors import UserError
from grmr_jax.files import read_json
from grmr_jax.text import cache, glove, pipelines

Table = Float32[np.ndarray, "words width"]

_KEY = "features.vectors"
_RANDOM = re.compile(r"random:([1-9][0-9]{0,3})")


def fingerprint(source: str) -> str:
    return source if _RANDOM.fullmatch(source) else cache.fingerprint(_locate(source))


def look_up(source: str, words: Sequence[str]) -> Table:
    """A row for each word: its own vector, else that of its lower case, else zeros."""
    if random := _RANDOM.fullmatch(source):
        return np.stack([_random_vector(word.lower(), int(random[1])) for word in words])
    path = _locate(source)
    rows, table = _from_pipeline(source) if path.is_dir() else glove.load(path)
    found = np.array([rows.get(word, rows.get(word.lower(), -1)) for word in words])
    return np.where(found[:, None] >= 0, table[found], np.float32(0))


def _locate(source: str) -> Path:
    path = Path(source).expanduser()
    if path.is_file():
        return path
    if path.is_dir() or source.isidentifier():
        return pipelines.locate(source, _KEY)
    raise UserError(
        f"{_KEY}: there is no file {path}. Get GloVe (2.2 GB) with: curl -LO {glove.URL}"
    )


def _from_pipeline(source: str) -> tuple[dict[str, int], Table]:
    components = read_json(_locate(source) / "meta.json").get("components", ())
    vocabulary = pipelines.load(source, _KEY, exclude=components).vocab
    vectors = vocabulary.vectors
    if not vectors.key2row:
        raise UserError(
            f"{_KEY}: the pipeline {source!r} has no table of word vectors. "
            "Get one that has with: python -m spacy download en_core_web_lg"
        )
    rows = {vocabulary.strings[key]: row for key, row in vectors.key2row.items()}
    return rows, np.asarray(vectors.data, np.float32)


def _random_vector(word: str, width: int) -> Float32[np.ndarray, " width"]:
    """Signs drawn from the word's hash, so any word has a vector, the same on every machine."""
    bits = np.frombuffer(hashlib.shake_128(word.encode()).digest(width), np.uint8) % 2
    return bits.astype(np.float32) - np.float32(0.5)
