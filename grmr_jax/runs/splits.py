"""From the data that a config names to the examples that a reader takes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from grmr_jax.data import sources
from grmr_jax.data.conversations import Dataset
from grmr_jax.errors import UserError
from grmr_jax.locations import local_folder
from grmr_jax.readers.contract import Features, ReaderType
from grmr_jax.runs.config import Config
from grmr_jax.runs.migrations import data_as_recorded
from grmr_jax.runs.reader_types import check_passages
from grmr_jax.text import coverage


@dataclass(frozen=True)
class Split:
    """One or more data sets that are used as one."""

    name: str
    parts: Sequence[Features]

    @property
    def datasets(self) -> list[Dataset]:
        return [part.dataset for part in self.parts]

    @cached_property
    def scored(self) -> Dataset:
        return sources.combine(self.datasets, self.name)


def open_splits(
    wanted: dict[str, Sequence[str]], reader_type: ReaderType, recorded: Collection[str] = ()
) -> dict[str, Split]:
    """Featurise each named list of sources. All is read and checked before the slow work.

    `recorded` has the fingerprints of the data that a run to be resumed began with.
    """
    folders = {name: local_folder(name) for names in wanted.values() for name in names}
    raw = [name for name, folder in folders.items() if not folder]
    if raw:
        reader_type.check_sources()
    datasets = {
        name: data_as_recorded(name, sources.load(name, report=True), recorded) for name in raw
    }
    for name, dataset in datasets.items():
        sources.require_answers(dataset, name)
        check_passages(reader_type, dataset, name)
    opened = {name: reader_type.open(folder or datasets[name]) for name, folder in folders.items()}
    for name, features in opened.items():
        if features.coverage:
            coverage.report(features.dataset.with_turns(), features.coverage(), name)
    return {
        split: Split(" + ".join(names), [opened[name] for name in names])
        for split, names in wanted.items()
        if names
    }


def open_run_splits(
    config: Config, reader_type: ReaderType, recorded: Collection[str] = ()
) -> dict[str, Split]:
    if not config.data.train:
        raise UserError("data.train is empty. Name the training data: --set data.train=FILE")
    splits = open_splits(dict(config.data), reader_type, recorded)
    first, *others = (part for split in splits.values() for part in split.parts)
    for other in others:
        if other.spec != first.spec:
            raise UserError(
                f"{first.folder} and {other.folder} were made with different spaCy pipelines or "
                "word vectors. Prepare all data with the same features."
            )
    return splits
