"""GloVe's text format."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

import numpy as np
from jaxtyping import Float32

from grmr_jax import limits
from grmr_jax.errors import UserError
from grmr_jax.progress import progress
from grmr_jax.text.npy import appending

URL = "https://huggingface.co/stanfordnlp/glove/resolve/main/glove.840B.300d.zip"

_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_UNREADABLE = UnicodeDecodeError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError


def convert(path: Path, table_file: Path) -> dict[str, int]:
    """Write the vectors as a .npy file, without holding them in memory. Gives each word's row."""
    rows: dict[str, int] = {}
    with appending(table_file) as append:
        try:
            for row, (word, vector) in enumerate(progress(_entries(path), "Reading", "vectors")):
                rows.setdefault(word, row)  # Where a word stands twice, the first is more frequent.
                append(vector[None])
        except _UNREADABLE as error:
            raise UserError(
                f"{path} is not UTF-8 text or a whole zip of it: {error}. Get or save it again."
            ) from error
    if not rows:
        raise UserError(f"{path} holds no word vectors. Give a GloVe file.")
    return rows


def _entries(path: Path) -> Iterator[tuple[str, Float32[np.ndarray, " width"]]]:
    width, promised, count = 0, None, 0
    for number, line in enumerate(_lines(path), start=1):
        limits.LINE.check(len(line), f"{path}, line {number},")
        if not line.strip():
            continue
        fields = line.rstrip("\r\n\t ").split(" ")
        if not width and re.fullmatch(r"[0-9]{1,9} [1-9][0-9]{0,8}\s*", line):
            promised, width = map(int, fields)  # word2vec's header.
            continue
        # A token may hold spaces, so the vector is counted from the end of the line.
        width = width or len(list(takewhile(_NUMBER.fullmatch, fields[:0:-1])))
        word, numbers = fields[:-width], fields[-width:]
        try:
            vector = np.array(numbers, np.float32)
        except ValueError:
            vector = np.array([np.nan], np.float32)
        if not word or _spills(word, numbers) or not np.isfinite(vector).all():
            raise UserError(
                f"{path}, line {number}: expected a word and {width or 'its'} finite numbers, "
                "parted by spaces, as on the first line. Mend or remove one of the two."
            )
        count += 1
        yield " ".join(word), vector
    if promised and count < promised:
        raise UserError(
            f"{path} holds {count} vectors, and its first line says {promised}. Download it again, "
            "or remove that line."
        )


def _spills(word: list[str], numbers: list[str]) -> bool:
    """Whether a token ends as a number of the vector would. That of "route 66 0.5 0.1" doesn't."""
    if len(word) < 2 or not _NUMBER.fullmatch(word[-1]):
        return False
    return not word[-1].isdecimal() or any(each.lstrip("-").isdecimal() for each in numbers)


def _lines(path: Path) -> Iterator[str]:
    source: Path | zipfile.Path = path
    if path.suffix.lower() == ".zip":
        entries = map((root := zipfile.Path(path)).joinpath, root.root.namelist())
        members = [each for each in entries if each.is_file() and not each.name.startswith(".")]
        if len(members) != 1:
            raise UserError(f"{path} holds {len(members)} files. Unzip it and name one of them.")
        source = members[0]
    with source.open(encoding="utf-8-sig") as file:
        yield from iter(lambda: file.readline(limits.LINE.most + 1), "")
