"""GloVe's text format, parsed once into a table that later runs map into memory."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from jaxtyping import Float32

from grmr_jax.errors import UserError
from grmr_jax.files import read_json, write_json
from grmr_jax.progress import progress
from grmr_jax.text import cache

URL = "https://huggingface.co/stanfordnlp/glove/resolve/main/glove.840B.300d.zip"
FORMAT = 1


def load(path: Path) -> tuple[dict[str, int], Float32[np.ndarray, "words width"]]:
    """Each word's row, and the table."""
    inputs = FORMAT, cache.fingerprint(path)
    folder = cache.cached("vectors", inputs, lambda folder: _convert(path, folder))
    words = read_json(folder / "words.json")
    table = np.memmap(folder / "table.f32", np.float32, "r").reshape(len(words), -1)
    # Where a word stands twice, the first is the more frequent.
    return {word: row for row, word in reversed(list(enumerate(words)))}, table


def _convert(path: Path, folder: Path) -> None:
    words = []
    with (folder / "table.f32").open("wb") as table:
        try:
            for word, vector in progress(_entries(path), "Reading vectors", "words"):
                words.append(word)
                table.write(vector.tobytes())
        except (UnicodeDecodeError, zipfile.BadZipFile) as error:
            raise UserError(f"{path} is not UTF-8 text or a whole zip of it: {error}.") from error
    if not words:
        raise UserError(f"{path} holds no word vectors. Give a GloVe file.")
    write_json(folder / "words.json", words)


def _entries(path: Path) -> Iterator[tuple[str, Float32[np.ndarray, " width"]]]:
    width = 0
    for number, line in enumerate(_lines(path), start=1):
        fields = line.rstrip("\r\n ").split(" ")
        is_header = number == 1 and len(fields) == 2 and all(map(str.isdecimal, fields))
        if is_header or not line.strip():
            continue
        width = width or len(fields) - 1
        # A token may hold spaces, so the vector is counted from the end of the line.
        word, numbers = fields[:-width], fields[-width:]
        try:
            vector = np.array(numbers, np.float32)
        except ValueError:
            vector = np.array([np.nan], np.float32)
        if not word or not np.isfinite(vector).all():
            raise UserError(
                f"{path}, line {number}: expected a word and {width or 'its'} finite numbers, "
                "parted by spaces. Mend the line or download the file again."
            )
        yield " ".join(word), vector


def _lines(path: Path) -> Iterator[str]:
    source: Path | zipfile.Path = path
    if path.suffix.lower() == ".zip":
        members = [member for member in zipfile.Path(path).iterdir() if member.is_file()]
        if len(members) != 1:
            raise UserError(f"{path} holds {len(members)} files. Unzip it and name one of them.")
        source = members[0]
    with source.open(encoding="utf-8-sig", newline="\n") as lines:
        yield from lines
