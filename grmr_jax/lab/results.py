"""Finished runs, with the data that they were scored on, in groups that differ only by seed."""

import logging
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from grmr_jax.data import sources
from grmr_jax.data.conversations import Dataset, Predictions
from grmr_jax.errors import UserError
from grmr_jax.lab import sweep
from grmr_jax.locations import local_folder
from grmr_jax.readers import prepared
from grmr_jax.runs.folder import RunFolder, identity
from grmr_jax.runs.migrations import data_as_recorded
from grmr_jax.runs.stores import find_model

log = logging.getLogger(__name__)

Load = Callable[..., tuple[Dataset, str]]


class Result(NamedTuple):
    folder: RunFolder
    settings: dict[str, Any]  # Those that make it the run that it is, but for the seed.
    seed: int
    dataset: Dataset
    predictions: Predictions
    history: str | None  # Whose earlier answers it saw.
    trained_on: int  # How many of these conversations.


class Group(NamedTuple):
    name: str
    results: list[Result]
    paper: float | None = None


def open_result(
    path: str, split: str, data: Sequence[str] = (), load: Load | None = None
) -> Result:
    """`data` says where the split's files are, if they have moved."""
    if not isinstance(folder := find_model(path), RunFolder):
        raise UserError(f"{path} is a bundle, which has no predictions. Name its run's folder.")
    (config, manifest), finished = folder.read(), folder.result()
    if finished is None:
        raise UserError(f"{path} is not finished. Repeat its command first.")
    if split not in finished["scores"]:
        raise UserError(f"{path} was not scored on data.{split}. Choose another --split.")
    names = data or getattr(config.data, split)
    datasets, fingerprints = zip(
        *((load or load_data)(n, *manifest.data[split]) for n in names), strict=True
    )
    if list(fingerprints) != manifest.data[split]:
        raise UserError(
            f"{path} was scored on other conversations than {' + '.join(names)} holds now. "
            "Name the original with --data."
        )
    dataset = sources.combine(datasets, " + ".join(names))
    predictions = sources.read_predictions(folder.predictions(split, dataset.layout), dataset)
    settings = identity(config, manifest)
    history = finished["scores"][split].get("history")
    seen = sum(map(manifest.trained_on, datasets))
    return Result(folder, settings, settings.pop("train.seed"), dataset, predictions, history, seen)


def require_same_data(results: Sequence[Result]) -> None:
    first, *others = results
    for other in others:
        if other.dataset != first.dataset:
            raise UserError(
                f"{first.folder.path} and {other.folder.path} were scored on different data, so "
                "their scores can't be compared. Compare runs that share data.dev or data.test."
            )


def open_groups(paths: Sequence[str], split: str, data: Sequence[str] = ()) -> list[Group]:
    """A sweep's folder stands for its finished runs. The first group is the baseline."""
    groups, load = list[Group](), cache(load_data)
    for path in paths:
        for row in sweep.read_rows(path) or [sweep.Row(name="", runs=[path])]:
            for run in row.runs:
                if row.name and RunFolder(run).result() is None:
                    log.warning("%s failed or is not finished, and is left out.", run)
                else:
                    _join(groups, open_result(run, split, data, load), row)
    if not groups:
        raise UserError(f"{', '.join(paths)} holds no finished run.")
    require_same_data([result for group in groups for result in group.results])
    names = [group.name or _name(group, groups) for group in groups]
    return [
        # A sweep's row falls into several groups if its rule was edited between its seeds.
        group._replace(name=name if names.count(name) == 1 else str(group.results[0].folder.path))
        for name, group in zip(names, groups, strict=True)
    ]


def _join(groups: list[Group], result: Result, row: sweep.Row) -> None:
    for group in groups:
        if (group.name, group.results[0].settings) == (row.name, result.settings):
            if any(each.seed == result.seed for each in group.results):
                raise UserError(
                    f"{result.folder.path} has the settings and the seed of another of these runs, "
                    "and would count twice. Leave one out."
                )
            group.results.append(result)
            return
    groups.append(Group(row.name, [result], row.paper))


def _name(group: Group, groups: Sequence[Group]) -> str:
    """The settings in which the groups differ, if they are few."""
    own, all_settings = group.results[0].settings, [each.results[0].settings for each in groups]
    keys = [key for key in own if any(each.get(key) != own[key] for each in all_settings)]
    if 0 < len(keys) <= 2 and not any(key.startswith("content.") for key in keys):
        return sweep.label({key: own[key] for key in keys})
    return str(group.results[0].folder.path)


def load_data(name: str, *recorded: str) -> tuple[Dataset, str]:
    if folder := local_folder(name):
        dataset = prepared.read(folder)
    else:
        dataset = data_as_recorded(name, sources.load(name), recorded)
    return dataset, dataset.fingerprint()
