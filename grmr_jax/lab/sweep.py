"""A sweep: variants of one config, over the same seeds. Each run has a process of its own."""

import json
import re
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Annotated, Any, NamedTuple

from pydantic import Field, JsonValue

from grmr_jax import cache, limits, outputs
from grmr_jax.data.records import require_unique, validated
from grmr_jax.errors import UserError
from grmr_jax.files import read_json, read_text, write_json
from grmr_jax.lab.processes import train_apart
from grmr_jax.locations import locate
from grmr_jax.memory.rules import find_rule
from grmr_jax.runs.config import Config, find_config, presets
from grmr_jax.runs.finetune import config_to_train
from grmr_jax.runs.folder import RunFolder
from grmr_jax.runs.manifest import format_of
from grmr_jax.runs.plain_yaml import parse_yaml
from grmr_jax.settings import Settings

FORMAT, INDEX = 1, "sweep.json"
MAX_RUNS = 10_000


class Variant(Settings):
    name: str = ""
    set: dict[str, JsonValue] = {}
    paper: float | None = None  # The F1 that was published for it.


class SweepFile(Settings):
    config: str
    set: dict[str, JsonValue] = {}
    variants: list[Variant] = Field(default=[Variant()], min_length=1)
    grid: dict[str, Annotated[list[JsonValue], Field(min_length=1)]] = {}
    seeds: list[int] = Field(default=[0], min_length=1)


class Row(Settings):
    """What a sweep's folder records of a variant, for `grmr compare`."""

    name: str
    runs: list[str]
    paper: float | None = None


class Job(NamedTuple):
    name: str
    paper: float | None
    folder: str  # Within the sweep's.
    config: str
    changes: dict[str, Any]

    def settings(self) -> Config:
        return config_to_train(self.config, self.changes)

    def arguments(self, workdir: str) -> list[str]:
        """For `grmr train`."""
        sets = (f"--set={k}={json.dumps(v, ensure_ascii=False)}" for k, v in self.changes.items())
        return ["--workdir", workdir, *sets, "--", self.config]


def plan(name: str, given: Mapping[str, Any], config: str | None = None) -> list[Job]:
    """All seeds of a variant, then the next. Every config is checked before any run starts."""
    path = find_config(name, presets("sweeps"))
    expected = "a sweep: config, and any of set, variants, grid and seeds"
    file = validated(SweepFile, parse_yaml(read_text(path, limits.CONFIG), name), name, expected)
    swept = {*file.grid, *(key for each in file.variants for key in each.set)}
    if "train.seed" in {*swept, *file.set, *given}:
        raise UserError(f"{name}: list the seeds under 'seeds', and not as train.seed.")
    if clash := sorted(swept & given.keys()):
        raise UserError(f"--set {clash[0]}: the sweep varies that key. Change a copy of {path}.")

    jobs: list[Job] = []
    for variant, *values, seed in product(file.variants, *file.grid.values(), file.seeds):
        assert isinstance(variant, Variant) and isinstance(seed, int)
        cell = dict(zip(file.grid, values, strict=True))
        title = ", ".join(filter(None, (variant.name or label(variant.set), label(cell)))) or "base"
        settings = file.set | dict(given) | variant.set | cell | {"train.seed": seed}
        folder = run_folder(title, seed)
        jobs.append(Job(title, variant.paper, folder, config or file.config, settings))
        if len(jobs) > MAX_RUNS:
            raise UserError(f"{name} has more than {MAX_RUNS:,} runs. Split it.")
    require_unique((job.folder.lower() for job in jobs), "the run", name)
    for job in jobs:
        if rule := job.settings().model.rule:
            find_rule(*rule)
    return jobs


def run_folder(title: str, seed: int) -> str:
    name = re.sub(r"[^\w=.+-]+", "_", title).strip("._")
    name = name if 0 < len(name) <= 120 else f"{name[:110]}_{cache.digest(title)[:8]}"
    return f"{name}/seed-{seed}"


def label(settings: Mapping[str, Any]) -> str:
    def plain(value: Any) -> str:
        return "+".join(map(plain, value)) if isinstance(value, list) else str(value)

    return ", ".join(f"{key}={plain(value)}" for key, value in settings.items())


def run(
    jobs: Sequence[Job],
    workdir: str,
    index: int | None = None,
    *,
    gpus: Sequence[str] = (),
    options: Sequence[str] = (),
) -> list[str]:
    """Start, resume or confirm each run, or only that of `index`. Gives those that failed.

    The `options` go to every `grmr train`.
    """
    if index is not None and index >= len(jobs):
        raise UserError(f"--index is {index}, and the runs are numbered 0 to {len(jobs) - 1}.")
    if RunFolder(workdir).holds_run():
        raise UserError(f"{workdir} holds a single run. Choose another --workdir.")
    root = locate(workdir)
    outputs.require_outside_run(root)
    read_rows(workdir)  # Only a sweep's own index is replaced.
    rows = {job.name: Row(name=job.name, runs=[], paper=job.paper) for job in jobs}
    for job in jobs:
        rows[job.name].runs.append(job.folder)
        # Or the index would give a row's name to a run that was made with other settings.
        if (folder := RunFolder(root / job.folder)).holds_run():
            folder.check(config_to_train(job.config, job.changes, str(folder.path)))
    listed = [row.model_dump() for row in rows.values()]
    write_json(root / INDEX, {"format": FORMAT, "rows": listed})
    chosen = [job for number, job in enumerate(jobs) if index in (None, number)]
    places = [str(root / job.folder) for job in chosen]
    commands = {
        place: [*options, *job.arguments(place)] for job, place in zip(chosen, places, strict=True)
    }
    return [
        place + " (it keeps its earlier result)" * (RunFolder(place).result() is not None)
        for place, status in zip(places, train_apart(commands, gpus), strict=True)
        if status
    ]


def share_dev_data(jobs: Sequence[Job]) -> bool:
    sources = {job.settings().data.dev for job in jobs}
    return len(sources) == 1 and all(sources)


def read_rows(workdir: str) -> list[Row] | None:
    """With the runs' whole paths. None unless this is a sweep's folder."""
    root = locate(workdir)
    if not (root / INDEX).is_file():
        return None
    format_of(stored := read_json(root / INDEX), FORMAT, root)
    listed = stored.get("rows") if isinstance(stored, dict) else None
    rows = validated(list[Row], listed, root / INDEX, "the file that `grmr sweep` wrote")
    return [row.model_copy(update={"runs": [str(root / run) for run in row.runs]}) for row in rows]
