"""Files of word vectors, as GloVe, fastText and word2vec write them."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import IO, Any

import numpy as np
from jaxtyping import Float32

from grmr_jax import limits
from grmr_jax.errors import UserError
from grmr_jax.progress import progress
from grmr_jax.text.npy import appending

URL = "https://huggingface.co/stanfordnlp/glove/resolve/main/glove.840B.300d.zip"

_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_HEADER = re.compile(r"([0-9]{1,9})[ \t]+([1-9][0-9]{0,4})\s*")  # The count and the width.
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_UNREADABLE = zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, OSError
_AS_TEXT = (
    "Write the vectors as UTF-8 text: gensim's save_word2vec_format does, and fastText has them "
    "in its .vec file."
)

Entry = tuple[str, Float32[np.ndarray, " width"]]


def convert(path: Path, table_file: Path) -> dict[str, int]:
    """Write the vectors as a .npy file, without holding them in memory. Gives each word's row."""
    rows: dict[str, int] = {}
    with appending(table_file) as append:
        for row, (word, vector) in enumerate(progress(_entries(path), "Reading", "vectors")):
            rows.setdefault(word, row)  # Where a word stands twice, the first is more frequent.
            append(vector[None])
    if not rows:
        raise UserError(f"{path} holds no word vectors. {_AS_TEXT}")
    return rows


def _entries(path: Path) -> Iterator[Entry]:
    try:
        name, file = _opened(path)
        with file:
            if ".bin" in Path(name.lower()).suffixes[-2:]:
                yield from _binary(file, path)
            else:
                # word2vec cuts a long word off within a character. No text holds such a word.
                yield from _text(io.TextIOWrapper(file, "utf-8-sig", "surrogateescape"), path)
    except _UNREADABLE as error:
        raise UserError(f"Cannot read {path}: {error}. Get or save it again.") from error


def _text(file: IO[str], path: Path) -> Iterator[Entry]:
    width, promised, count, damaged = 0, 0, 0, 0
    for number, line in enumerate(iter(lambda: file.readline(limits.LINE.most + 1), ""), start=1):
        limits.LINE.check(len(line), f"{path}, line {number},")
        if not line.strip():
            continue
        if not width and (header := _HEADER.fullmatch(line)):
            promised, width = map(int, header.groups())
            continue
        word, tab, rest = line.partition("\t")
        fields = [word, *rest.split()] if tab and rest.strip() else _split(line)
        # A token may hold spaces, so the vector is counted from the end of the line.
        width = width or len(list(takewhile(_NUMBER.fullmatch, fields[:0:-1])))
        if not width:
            raise UserError(
                f"{path}, line {number}: expected a word and its numbers, parted by spaces or "
                f"tabs and with decimal points. {_AS_TEXT}"
            )
        words, numbers = fields[:-width], fields[-width:]
        try:
            vector = np.array(numbers, np.float32)
        except ValueError:
            vector = np.array([np.nan], np.float32)
        if not words or _spills(words, numbers) or not np.isfinite(vector).all():
            raise UserError(
                f"{path}, line {number}: expected a word and {width} finite numbers, as on the "
                "first line. Mend or remove one of the two."
            )
        count, damaged = (
            count + 1,
            damaged + bool(re.search("[\udc80-\udcff]", word := " ".join(words))),
        )
        yield word, vector
    if damaged > count / 1000:
        raise UserError(f"{path} is not UTF-8 in {damaged} of its words. Save it as UTF-8.")
    _require_all(count, promised, path)


def _split(line: str) -> list[str]:
    """At plain spaces alone, since a token may hold other kinds, or be a space itself."""
    first, *others = line.rstrip("\r\n\t ").split(" ")
    return [first, *filter(None, others)]


def _spills(word: list[str], numbers: list[str]) -> bool:
    """Whether a token ends as a number of the vector would. That of "route 66 0.5 0.1" doesn't."""
    if len(word) < 2 or not _NUMBER.fullmatch(word[-1]):
        return False
    return not word[-1].isdecimal() or any(each.lstrip("-").isdecimal() for each in numbers)


def _binary(file: IO[bytes], path: Path) -> Iterator[Entry]:
    """After a line with the sizes, each word is followed by a space and its floats."""
    if not (header := _HEADER.fullmatch(file.readline(40).decode("latin-1"))):
        raise UserError(f"{path} is not in word2vec's binary format. {_AS_TEXT}")
    promised, width = map(int, header.groups())
    for count in range(promised):
        word = bytearray()
        while (byte := file.read(1)) not in (b" ", b""):
            word += byte
            limits.LINE.check(len(word), f"{path}, word {count + 1},")
        if len(floats := file.read(4 * width)) < 4 * width:
            _require_all(count, promised, path)
        if not np.isfinite(vector := np.frombuffer(floats, "<f4")).all():
            raise UserError(f"{path}: vector {count + 1} is not finite. Get the file again.")
        yield word.lstrip(b"\n").decode(errors="surrogateescape"), vector
    if file.read(2).strip():
        raise UserError(f"{path} is not in word2vec's binary format. If it is text, rename it.")


def _require_all(count: int, promised: int, path: Path) -> None:
    if count < promised:
        raise UserError(
            f"{path} holds {count} vectors, and its first line says {promised}. Download it again, "
            "or correct that line."
        )


def _opened(path: Path) -> tuple[str, IO[bytes]]:
    """The name and content of the file, or of the one that it holds."""
    if path.suffix.lower() != ".zip":
        return path.name, _OPENERS.get(path.suffix.lower(), open)(path, "rb")
    entries = map((root := zipfile.Path(path)).joinpath, root.root.namelist())
    members = [each for each in entries if each.is_file() and not each.name.startswith(".")]
    if len(members) != 1:
        raise UserError(f"{path} holds {len(members)} files. Unzip it and name one of them.")
    return members[0].name, members[0].open("rb")
