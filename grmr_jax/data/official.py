"""TensorFlow Datasets builders for the official CoQA and QuAC files. They need no TensorFlow.

TFDS's own builders drop the ids, the extra references or the dialogs. These keep one whole
conversation in each example, in the order of the file.
"""

import contextlib
import logging
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import tensorflow_datasets as tfds

from grmr_jax import cache
from grmr_jax.data import layouts
from grmr_jax.data.conversations import Answer, Conversation, Dataset, Kind, Layout, Turn
from grmr_jax.data.records import Faults
from grmr_jax.errors import UserError
from grmr_jax.files import read_json, write_json

log = logging.getLogger(__name__)

NO_OFFSET = -1
FAULTS = "faults.json"


class Download(NamedTuple):
    url: str
    size: int
    sha256: str

    @property
    def filename(self) -> str:
        return self.url.rpartition("/")[2]


class _Conversations(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    VERSION = tfds.core.Version("1.0.0")
    LAYOUT: ClassVar[Layout]
    HOMEPAGE: ClassVar[str]
    FILES: ClassVar[dict[str, Download]]

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.faults = {split: Faults() for split in self.FILES}

    @property
    def url_infos(self) -> dict[str, Any]:
        return {
            file.url: tfds.download.checksums.UrlInfo(
                tfds.core.utils.Size(file.size), file.sha256, file.filename
            )
            for file in self.FILES.values()
        }

    def _info(self) -> tfds.core.DatasetInfo:
        text, number = tfds.features.Text(), np.int32
        turn = dict.fromkeys(("id", "question", "answer", "kind", "yesno", "followup"), text)
        features = {
            **dict.fromkeys(("id", "passage", "domain"), text),
            "turns": tfds.features.Sequence({**turn, "start": number, "end": number}),
            # Beside the turns, not in them: a Sequence within a Sequence needs TensorFlow.
            "references": tfds.features.Sequence({"turn": number, "text": text}),
        }
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.__doc__,
            homepage=self.HOMEPAGE,
            features=tfds.features.FeaturesDict(features),
            disable_shuffling=True,
        )

    def _split_generators(self, manager: tfds.download.DownloadManager) -> dict[str, Any]:
        paths = {split: manager.download(file.url) for split, file in self.FILES.items()}
        return {split: self._generate_examples(split, path) for split, path in paths.items()}

    def _generate_examples(self, split: str, path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
        """Nobody can mend a file that has a checksum, so its odd records are only noted."""
        dataset = layouts.read_sound_part(Path(path), faults := self.faults[split])
        kept = {each.id: each for each in dataset.conversations}
        for name, conversation in list(kept.items()):
            if not all(turn.answer for turn in conversation.turns):
                faults.append(f"conversation {name!r} lacks an answer")
                del kept[name]
        return enumerate(map(_to_example, kept.values()))


class GrmrCoqa(_Conversations):
    """CoQA 1.0 (Reddy, Chen and Manning, 2019), a conversation in each example."""

    LAYOUT = "coqa"
    HOMEPAGE = "https://stanfordnlp.github.io/coqa/"
    FILES: ClassVar = {
        "train": Download(
            "https://nlp.stanford.edu/data/coqa/coqa-train-v1.0.json",
            49001836,
            "b0fdb2bc1bd38dd3ca2ce5fa2ac3e02c6288ac914f241ac409a655ffb6619fa6",
        ),
        "dev": Download(
            "https://nlp.stanford.edu/data/coqa/coqa-dev-v1.0.json",
            9090845,
            "dfa367a9733ce53222918d0231d9b3bedc2b8ee831a2845f62dfc70701f2540a",
        ),
    }


class GrmrQuac(_Conversations):
    """QuAC 0.2 (Choi et al., 2018), a dialog in each example."""

    LAYOUT = "quac"
    HOMEPAGE = "https://quac.ai/"
    FILES: ClassVar = {
        "train": Download(
            "https://s3.amazonaws.com/my89public/quac/train_v0.2.json",
            68114819,
            "ff5cca5a2e4b4d1cb5b5ced68b9fce88394ef6d93117426d6d4baafbcc05c56a",
        ),
        "dev": Download(
            "https://s3.amazonaws.com/my89public/quac/val_v0.2.json",
            8929167,
            "09e622916280ba04c9352acb1bc5bbe80f11a2598f6f34e934c51d9e6570f378",
        ),
    }


BUILDERS: dict[str, type[_Conversations]] = {"coqa": GrmrCoqa, "quac": GrmrQuac}


def load(name: str, split: str) -> Dataset:
    """Download, check and build the data set unless the cache has it, and read a split."""
    builder = BUILDERS[name]
    if split not in builder.FILES:
        choices = ", ".join(builder.FILES)
        raise UserError(f"{name} has no public split {split!r}. Choose from {choices}.")

    def build(folder: Path) -> None:
        config = tfds.download.DownloadConfig(try_download_gcs=False)
        try:
            built = builder(data_dir=folder, file_format="parquet")  # ArrayRecord needs Linux.
            built.download_and_prepare(download_config=config)
        except (
            OSError,
            tfds.download.DownloadError,
            tfds.download.download_manager.NonMatchingChecksumError,
        ) as error:
            raise UserError(
                f"Could not get {name}: {error}\nDownload {builder.FILES[split].url} "
                f"yourself, and give its path in place of {name}:{split}."
            ) from error
        shutil.rmtree(folder / "downloads")
        if any(built.faults.values()):
            write_json(folder / FAULTS, built.faults)

    inputs = name, str(builder.VERSION), [file.sha256 for file in builder.FILES.values()]
    with contextlib.redirect_stdout(sys.stderr):  # TFDS reports its progress where results go.
        folder = cache.cached("official", inputs, build)
        examples = builder(data_dir=folder).as_data_source(split)
    if (folder / FAULTS).exists() and (faults := Faults(read_json(folder / FAULTS)[split])):
        log.warning("%s:%s is read without what is faulty in it. %s", name, split, faults.summary())
    return Dataset(builder.LAYOUT, tuple(map(_from_example, examples)))


def _to_example(conversation: Conversation) -> dict[str, Any]:
    def fields(turn: Turn) -> dict[str, Any]:
        answer = turn.answer
        assert answer is not None
        return {
            "id": turn.id,
            "question": turn.question,
            "answer": answer.text,
            "kind": answer.kind.value,
            "start": NO_OFFSET if answer.start is None else answer.start,
            "end": NO_OFFSET if answer.end is None else answer.end,
            "yesno": answer.yesno or "",
            "followup": answer.followup or "",
        }

    return {
        "id": conversation.id,
        "passage": conversation.passage,
        "domain": conversation.domain,
        "turns": list(map(fields, conversation.turns)),
        "references": [
            {"turn": index, "text": text}
            for index, turn in enumerate(conversation.turns)
            for text in turn.references
        ],
    }


def _from_example(example: dict[str, Any]) -> Conversation:
    references = defaultdict(list)
    for reference in _records(example["references"]):
        references[reference["turn"]].append(reference["text"])

    def turn(index: int, fields: dict[str, Any]) -> Turn:
        start, end = (None if fields[key] == NO_OFFSET else fields[key] for key in ("start", "end"))
        acts = fields["yesno"] or None, fields["followup"] or None
        answer = Answer(fields["answer"], Kind(fields["kind"]), start, end, *acts)
        return Turn(fields["id"], fields["question"], answer, tuple(references[index]))

    turns = tuple(turn(*numbered) for numbered in enumerate(_records(example["turns"])))
    identifier, passage, domain = (_plain(example[key]) for key in ("id", "passage", "domain"))
    return Conversation(identifier, passage, turns, domain)


def _records(columns: dict[str, np.ndarray]) -> Iterator[dict[str, Any]]:
    for values in zip(*columns.values(), strict=True):
        yield dict(zip(columns, map(_plain, values), strict=True))


def _plain(value: Any) -> Any:
    return value.decode() if isinstance(value, bytes) else int(value)
