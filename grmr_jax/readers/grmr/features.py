"""GRMR's features for a data set: made once, kept in the cache, and mapped into memory."""

import logging
from importlib.metadata import version
from pathlib import Path

import numpy as np

from grmr_jax.data.conversations import Dataset
from grmr_jax.errors import UserError
from grmr_jax.files import read_json, write_json
from grmr_jax.readers.grmr.config import FeatureSpec
from grmr_jax.readers.grmr.featuriser import Columns, Featuriser, GrmrExample
from grmr_jax.readers.recipe import CONVERSATIONS, Features, read_prepared
from grmr_jax.text import cache, pipelines, vectors
from grmr_jax.text.config import FeatureConfig

log = logging.getLogger(__name__)

FORMAT = 2  # Raise it with any change to what is stored or to how that is computed.


def prepare(dataset: Dataset, config: FeatureConfig) -> Path:
    """The folder that holds these features, which are computed unless the cache has them."""
    sources = {
        "pipeline": pipelines.fingerprint(config.spacy),
        "vectors": vectors.fingerprint(config.vectors),
    }
    libraries = version("spacy"), version("spacy-lookups-data")
    inputs = FORMAT, dataset.fingerprint(), sources, libraries
    return cache.cached("grmr", inputs, lambda folder: _build(folder, dataset, config))


def open_features(folder: Path) -> Features:
    """Needs neither spaCy nor the word vectors."""
    dataset, header = read_prepared(folder), folder / "features.json"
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
    return Features(folder, FeatureSpec(**read_json(header)["spec"]), dataset, examples)


def _build(folder: Path, dataset: Dataset, config: FeatureConfig) -> None:
    featuriser = Featuriser(config)
    examples = featuriser.examples(dataset.with_turns())
    rows, table = [example.columns for example in examples], examples[0].table
    log.info("%.1f%% of %d distinct words have a vector.", 100 * table.any(1).mean(), len(table))

    for name, column in zip(Columns._fields, zip(*rows, strict=True), strict=True):
        np.save(folder / name, np.concatenate(column))
    np.save(folder / "lengths", [list(map(len, row)) for row in rows])
    np.save(folder / "vectors", table)
    (folder / CONVERSATIONS).write_bytes(dataset.to_json())
    write_json(
        folder / "features.json",
        {"format": FORMAT, "spec": featuriser.spec.model_dump(mode="json")},
    )
