"""GloVe's text format."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from jaxtyping import Float32

from grmr_jax.errors import UserError
from grmr_jax.progress import progress
from grmr_jax.text.npy import appending

URL = "https://huggingface.co/stanfordnlp/glove/resolve/main/glove.840B.300d.zip"


def convert(path: Path, table_file: Path) -> dict[str, int]:
    """Write the vectors as a .npy file, without holding them in memory. Gives each word's row."""
    rows: dict[str, int] = {}
    with appending(table_file) as append:
        try:
            for row, (word, vector) in enumerate(progress(_entries(path), "Reading", "vectors")):
                rows.setdefault(word, row)  # Where a word stands twice, the first is more frequent.
                append(vector[None])
        except (UnicodeDecodeError, zipfile.BadZipFile) as error:
            raise UserError(f"{path} is not UTF-8 text or a whole zip of it: {error}.") from error
    if not rows:
        raise UserError(f"{path} holds no word vectors. Give a GloVe file.")
    return rows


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
