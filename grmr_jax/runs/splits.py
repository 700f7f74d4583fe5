"""From the data that a config names to the examples that a reader takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from grmr_jax.data import sources
from grmr_jax.data.conversations import Dataset
from grmr_jax.errors import UserError
from grmr_jax.files import expanded
from grmr_jax.readers.recipe import Features, Recipe
from grmr_jax.runs.config import Config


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


def open_splits(wanted: dict[str, Sequence[str]], recipe: Recipe) -> dict[str, Split]:
    """Featurise each named list of sources. All is read and checked before the slow work."""
    names = dict.fromkeys(name for names in wanted.values() for name in names)
    raw = [name for name in names if not expanded(name).is_dir()]
    if raw:
        recipe.check_sources()
    datasets = {name: sources.load(name) for name in raw}
    for name, dataset in datasets.items():
        sources.require_answers(dataset, name)
        recipe.check(dataset, name)
    opened = {
        name: recipe.open(recipe.prepare(datasets[name]) if name in datasets else expanded(name))
        for name in names
    }
    return {
        split: Split(" + ".join(names), [opened[name] for name in names])
        for split, names in wanted.items()
        if names
    }


def open_run_splits(config: Config, recipe: Recipe) -> dict[str, Split]:
    if not config.data.train:
        raise UserError("data.train is empty. Name the training data: --set data.train=FILE")
    splits = open_splits(dict(config.data), recipe)
    first, *others = (part for split in splits.values() for part in split.parts)
    for other in others:
        if other.spec != first.spec:
            raise UserError(
                f"{first.folder} and {other.folder} were made with different spaCy pipelines or "
                "word vectors. Prepare all data with the same features."
            )
    return splits
