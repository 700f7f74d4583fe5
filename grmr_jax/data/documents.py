"""Several documents as one passage, and reading them from files and folders."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from grmr_jax import limits
from grmr_jax.data.conversations import ScoredAnswer
from grmr_jax.data.records import first_few, require_passage, require_text
from grmr_jax.errors import UserError
from grmr_jax.files import read_text
from grmr_jax.locations import AnyPath

log = logging.getLogger(__name__)

SUFFIXES = ".txt", ".text", ".md", ".markdown"
_BETWEEN = "\n\n"
_TOGETHER = "The documents' text"
_FILE = limits.PASSAGE._replace(most=4 * limits.PASSAGE.most + 3, unit="bytes")


class Part(NamedTuple):
    """Where a document lies in the passage."""

    name: str
    start: int
    end: int


def joined(documents: Mapping[str, str]) -> tuple[str, tuple[Part, ...]]:
    if not documents:
        raise UserError("There are no documents. Give at least one.")
    limits.DOCUMENTS.check(len(documents), "The dialog")
    parts, start = [], 0
    for name, text in documents.items():
        require_text(name, "A document's name", limits.NAME)
        if not name:
            raise UserError("A document's name is empty. Give each a name.")
        require_passage(text, f"The document {name!r}")
        parts.append(Part(name, start, start + len(text)))
        limits.PASSAGE.check(parts[-1].end, _TOGETHER)
        start += len(text) + len(_BETWEEN)
    return _BETWEEN.join(documents.values()), tuple(parts)


def in_its_document(answer: ScoredAnswer, parts: Sequence[Part]) -> ScoredAnswer:
    """With offsets in the document where it starts. One that runs on into the next is cut."""
    answer = replace(
        answer, alternatives=tuple(in_its_document(each, parts) for each in answer.alternatives)
    )
    if not parts or answer.start is None:
        return answer
    part = next(each for each in parts if answer.start < each.end)
    text, start = answer.text[: part.end - answer.start].rstrip(), answer.start - part.start
    return replace(answer, text=text, start=start, end=start + len(text), document=part.name)


def read_documents(paths: Sequence[AnyPath]) -> dict[str, str]:
    """By their paths. A folder gives its text and Markdown files, and those of its own folders."""
    documents, total = dict[str, str](), 0
    for path in paths:
        skipped = list[str]()
        files = list(_files_in(path, skipped)) if path.is_dir() else [path]
        if not files:
            raise UserError(f"{path} holds no file that ends in {', '.join(SUFFIXES)}.")
        if skipped:
            log.info("Not read, as they aren't named as text or Markdown: %s.", first_few(skipped))
        for file in files:
            text = read_text(file, _FILE)
            if str(file) in documents or (file != path and not text.strip()):
                continue
            require_passage(text, str(file))
            limits.PASSAGE.check(total := total + len(text), _TOGETHER)
            documents[str(file)] = text
    return documents


def _files_in(folder: AnyPath, skipped: list[str]) -> Iterator[AnyPath]:
    for path in sorted(folder.iterdir(), key=str):
        is_link = getattr(path, "is_symlink", bool)()  # A bucket has none.
        if path.name.startswith(".") or (path.is_dir() and is_link):
            continue
        if path.is_dir():
            yield from _files_in(path, skipped)
        elif path.suffix.lower() in SUFFIXES and path.is_file():
            yield path
        else:
            skipped.append(str(path))
