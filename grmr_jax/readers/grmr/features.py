"""GRMR's features for a data set: made once, kept in the cache, and mapped into memory."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path

import numpy as np

from grmr_jax import cache
from grmr_jax.data.conversations import Conversation, Dataset, chunked
from grmr_jax.errors import UserError
from grmr_jax.files import read_json, write_json
from grmr_jax.progress import progress
from grmr_jax.readers import prepared
from grmr_jax.readers.grmr.columns import Columns, Vocabulary, tabulate
from grmr_jax.readers.grmr.config import FeatureSpec
from grmr_jax.readers.grmr.featuriser import Featuriser, GrmrExample
from grmr_jax.text import pipelines, vectors
from grmr_jax.text.config import FeatureConfig
from grmr_jax.text.npy import appending
from grmr_jax.text.tokens import Tokenizer

FORMAT = 2  # Raise it with any change to what is stored,
METHOD = 3  # and this with one to how that is computed. Named folders then still open.
CHUNK, CHUNKS_FOR_A_WORKER = 64, 3  # A chunk is that many conversations.
MAX_WORKERS = 8  # Each takes half a gigabyte.


def prepare(dataset: Dataset, config: FeatureConfig) -> Path:
    """The folder that holds these features, which are computed unless the cache has them."""
    sources = {
        "pipeline": pipelines.fingerprint(config.spacy),
        "vectors": vectors.fingerprint(config.vectors),
    }
    libraries = version("spacy"), version("spacy-lookups-data")
    inputs = FORMAT, METHOD, dataset.fingerprint(), sources, libraries
    return cache.cached("grmr", inputs, lambda folder: _build(folder, dataset, config))


def open_features(folder: Path) -> tuple[Dataset, FeatureSpec, list[GrmrExample]]:
    """Needs neither spaCy nor the word vectors."""
    dataset, header = prepared.read(folder), folder / "features.json"
    if not (header.exists() and read_json(header)["format"] == FORMAT):
        raise UserError(
            f"{folder} was prepared for another reader or release. Run `grmr prepare` again."
        )

    def array(name: str) -> np.ndarray:
        return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))

    ends, table = array("lengths").cumsum(axis=0)[:-1].T, array("vectors")
    columns = map(np.split, map(array, Columns._fields), ends)
    examples = [
        GrmrExample(conversation.passage, conversation.turns, Columns(*own), table)
        for conversation, *own in zip(dataset.with_turns(), *columns, strict=True)
    ]
    return dataset, FeatureSpec(**read_json(header)["spec"]), examples


def _build(folder: Path, dataset: Dataset, config: FeatureConfig) -> None:
    featuriser, conversations, vocabulary = Featuriser(config), dataset.with_turns(), Vocabulary()
    bar = progress(None, "Featurising", "conversations", total=len(conversations), leave=False)
    with bar, ExitStack() as files:
        names = *Columns._fields, "lengths"
        appenders = [files.enter_context(appending(folder / f"{name}.npy")) for name in names]
        for chunk, words in _tabulated(conversations, featuriser.tokenizer, config.spacy):
            rows = vocabulary.rows(words)
            for own in chunk:
                own = own._replace(words=rows[own.words], question_words=rows[own.question_words])
                arrays = *own, np.array([list(map(len, own))])
                for append, array in zip(appenders, arrays, strict=True):
                    append(array)
            bar.update(len(chunk))

    np.save(folder / "vectors", featuriser.look_up(list(vocabulary)))
    prepared.write(folder, dataset)
    write_json(
        folder / "features.json",
        {"format": FORMAT, "spec": featuriser.spec.model_dump(mode="json")},
    )


def _tabulated(
    conversations: Sequence[Conversation], tokenizer: Tokenizer, pipeline: str
) -> Iterator[tuple[list[Columns], list[str]]]:
    """In order, on several cores if there is enough text to repay loading the pipeline in each."""
    from joblib import Parallel, cpu_count, delayed  # A prepared folder opens without it.

    chunks = chunked(conversations, CHUNK)
    workers = min(cpu_count(), MAX_WORKERS, len(chunks) // CHUNKS_FOR_A_WORKER)
    if workers < 2 or pipeline.startswith(pipelines.BLANK):
        return (tabulate(tokenizer, chunk) for chunk in chunks)
    pool = Parallel(workers, return_as="generator", batch_size=1, idle_worker_timeout=2)
    return pool(delayed(_tabulate_in_worker)(pipeline, chunk) for chunk in chunks)


_workers_tokenizer = functools.cache(Tokenizer)


def _tabulate_in_worker(
    pipeline: str, chunk: Sequence[Conversation]
) -> tuple[list[Columns], list[str]]:
    return tabulate(_workers_tokenizer(pipeline), chunk)
