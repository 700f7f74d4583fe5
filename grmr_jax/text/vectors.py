"""Frozen word vectors: from a GloVe file, from a spaCy pipeline, or random ones for the demo.

A source is converted once, to a folder with a table that is mapped into memory and the row of each
word. A bundle holds a copy of that folder, which is a source too.
"""

import hashlib
import json
import re
import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from jaxtyping import Float32
from pydantic import StrictInt

from grmr_jax import cache
from grmr_jax.data.records import Record, validated
from grmr_jax.errors import UserError
from grmr_jax.files import read_json
from grmr_jax.locations import on_disk
from grmr_jax.text import glove, pipelines

Table = Float32[np.ndarray, "words width"]
LookUp = Callable[[Sequence[str]], Table]

FORMAT = 3
TABLE, WORDS, ORIGIN = FILES = "table.npy", "words.json", "origin.json"
_KEY = "features.vectors"
_RANDOM = re.compile(r"random:([1-9][0-9]{0,3})")


class Origin(Record):
    name: str
    fingerprint: str


def is_random(source: str) -> bool:
    return _RANDOM.fullmatch(source) is not None


def fingerprint(source: str) -> str:
    return source if is_random(source) else cache.fingerprint(_locate(source))


def identity(source: str) -> str:
    """The fingerprint, which for a bundle's copy is that of the original."""
    return origin.fingerprint if (origin := _origin(source)) else fingerprint(source)


def title(source: str) -> str:
    """The name without its folder, which for a bundle's copy is that of the original."""
    return origin.name if (origin := _origin(source)) else Path(source).name


def load(source: str) -> LookUp:
    """It gives a row for each word: its own vector, else that of its lower case, else zeros."""
    if random := _RANDOM.fullmatch(source):
        return partial(_random_vectors, int(random[1]))
    folder = _converted(source)
    rows, table = _open(folder)

    def look_up(words: Sequence[str]) -> Table:
        found = np.array([rows.get(word, rows.get(word.lower(), -1)) for word in words], int)
        return np.where(found[:, None] >= 0, table[found], np.float32(0))

    return look_up


def copy(source: str, folder: Path) -> None:
    folder.mkdir()
    for name in TABLE, WORDS:
        shutil.copyfile(_converted(source) / name, folder / name)
    (folder / ORIGIN).write_text(
        json.dumps({"name": title(source), "fingerprint": identity(source)})
    )


def _open(folder: Path) -> tuple[dict[str, int], Table]:
    """The folder may be a stranger's."""
    rows = validated(dict[str, StrictInt], read_json(folder / WORDS), folder / WORDS, "words' rows")
    try:
        table = np.lib.format.open_memmap(folder / TABLE, mode="r")
    except (ValueError, OverflowError) as error:
        raise UserError(f"{folder / TABLE} is damaged: {error}. Copy it again.") from error
    fits = table.ndim == 2 and table.dtype == np.float32 and rows
    if not (fits and min(rows.values()) >= 0 and max(rows.values()) < len(table)):
        raise UserError(f"{folder / TABLE} doesn't fit {WORDS}. Copy both again.")
    return rows, table


def _origin(source: str) -> Origin | None:
    file = on_disk(source) / ORIGIN
    return (
        validated(Origin, read_json(file), file, "the vectors' origin") if file.is_file() else None
    )


def _locate(source: str) -> Path:
    path = on_disk(source)
    if path.is_file() or (path / ORIGIN).is_file():
        return path
    if path.is_dir() or source.isidentifier():
        return pipelines.locate(source, _KEY)
    raise UserError(
        f"{_KEY}: there is no file {path}. Say where it is now with --set {_KEY}=PATH, "
        f"or get GloVe (2.2 GB) with: curl -LO {glove.URL}"
    )


def _converted(source: str) -> Path:
    path = _locate(source)
    if (path / ORIGIN).is_file():
        return path

    def convert(folder: Path) -> None:
        table = folder / TABLE
        rows = _from_pipeline(source, table) if path.is_dir() else glove.convert(path, table)
        (folder / WORDS).write_text(json.dumps(rows))

    return cache.cached("vectors", (FORMAT, fingerprint(source)), convert)


def _from_pipeline(source: str, table_file: Path) -> dict[str, int]:
    components = read_json(_locate(source) / "meta.json").get("components", ())
    vocabulary = pipelines.load(source, _KEY, exclude=components).vocab
    vectors = vocabulary.vectors
    if not vectors.key2row:
        raise UserError(
            f"{_KEY}: the pipeline {source!r} has no table of word vectors. "
            "Get one that has with: python -m spacy download en_core_web_lg"
        )
    np.save(table_file, np.asarray(vectors.data, np.float32))
    return {vocabulary.strings[key]: row for key, row in vectors.key2row.items()}


def _random_vectors(width: int, words: Sequence[str]) -> Table:
    """Signs drawn from the word's hash, so any word has a vector, the same on every machine."""
    hashes = b"".join(hashlib.shake_128(word.lower().encode()).digest(width) for word in words)
    bits = np.frombuffer(hashes, np.uint8).reshape(len(words), width) % 2
    return bits.astype(np.float32) - np.float32(0.5)
