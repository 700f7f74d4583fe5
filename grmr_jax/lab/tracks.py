"""Putting rules on the tracks, beside the floor and the shipped rules' recorded scores."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from grmr_jax.errors import UserError
from grmr_jax.lab import results, sweep
from grmr_jax.lab.compare import Line, Tally, line
from grmr_jax.lab.cost import Cost, rule_cost
from grmr_jax.lab.recorded import FLOOR, TRACKS, Recorded, ScoredSplit
from grmr_jax.lab.sweep import Job
from grmr_jax.locations import locate
from grmr_jax.memory.rules import RULES, find_rule

_OWN = "model.memory_settings"


class Standing(NamedTuple):
    line: Line
    cost: Cost | None
    is_recorded: bool


class Table(NamedTuple):
    track: str
    standings: list[Standing]  # The floor, and then the best first.
    elsewhere: list[Standing]  # Recorded with other data or settings, against their own floor.


class Entrants:
    """The runs that `rules` need on each track, in a sweep's folder for each."""

    def __init__(
        self, rules: Sequence[str], changes: Mapping[str, Any], seeds: int, workdir: str
    ) -> None:
        if clash := sorted(changes.keys() & {"model.memory", "model.feedback", "train.seed"}):
            raise UserError(f"--set {clash[0]}: the tracks choose that key. Leave it out.")
        self._changes, self._seeds, self._root = changes, seeds, locate(workdir)
        self._rules, self._recorded = list(dict.fromkeys(rules)), Recorded.read()
        for rule in self._rules:
            find_rule(*self._jobs(TRACKS[0], rule)[0].settings().model.rule)  # type: ignore[misc]
        config = self._jobs(TRACKS[0], FLOOR)[0].settings()
        if not config.data.dev:
            raise UserError("data.dev is empty. Name the data to score on: --set data.dev=FILE")
        data = {
            split: [results.load_data(name)[1] for name in names] for split, names in config.data
        }
        self.has_test, self._width = bool(config.data.test), config.model.rule_width
        self._is_comparable = self._recorded.track_of(config, data) is not None
        if not self._is_comparable and FLOOR not in self._rules:
            self._rules.insert(0, FLOOR)

    def train(self, gpus: Sequence[str]) -> list[str]:
        """Gives the runs that failed."""
        failed = []
        for track in TRACKS:
            jobs = [job for rule in self._rules for job in self._jobs(track, rule)]
            if own := [job for job in jobs if job.config == track]:
                failed += sweep.run(own, str(self._root / track), gpus=gpus)
            if failed:  # The other track would most likely fail in the same way.
                break
        return failed

    def table(self, track: str, split: ScoredSplit) -> Table:
        rows = {}
        for rule in self._rules:
            jobs = self._jobs(track, rule)
            runs = [results.open_result(str(self._root / j.config / j.folder), split) for j in jobs]
            tally = Tally(runs[0].dataset)
            totals = tally.sums(tally.scores(each.predictions for each in runs))
            cost = rule_cost(rule, runs[0].settings[_OWN], self._width)
            rows[jobs[0].name] = _Row(jobs[0].name, runs[0].history, totals, cost, False)
        known, turns = list(self._recorded_rows(track, split)), tally.sums(tally.counted)
        if self._is_comparable:
            return Table(track, _ranked([*rows.values(), *known], turns), [])
        elsewhere = _ranked(known, np.array(self._recorded.turns[split]))
        return Table(track, _ranked(list(rows.values()), turns), elsewhere)

    def _jobs(self, track: str, rule: str) -> list[Job]:
        own = {k: v for k, v in self._changes.items() if k.startswith(_OWN) and rule != FLOOR}
        others = {k: v for k, v in self._changes.items() if not k.startswith(_OWN)}
        settings = sweep.label({key.rpartition(".")[2]: value for key, value in own.items()})
        name = ", ".join(filter(None, (rule, settings)))
        changes = others | own | {"model.memory": rule}
        track = TRACKS[0] if rule == FLOOR else track  # It hears nothing, so one run serves both.
        return [
            Job(name, None, sweep.run_folder(name, seed), track, changes | {"train.seed": seed})
            for seed in range(self._seeds)
        ]

    def _recorded_rows(self, track: str, split: ScoredSplit) -> Iterator["_Row"]:
        for each in self._recorded.of(track):
            cost = rule_cost(each.name, {}, self._width) if each.name in RULES else None
            yield _Row(each.name, each.history, np.array(each.totals[split]), cost, True)


class _Row(NamedTuple):
    name: str
    history: str | None
    totals: np.ndarray
    cost: Cost | None
    is_recorded: bool


def _ranked(rows: Sequence[_Row], turns: np.ndarray) -> list[Standing]:
    floor = next(each for each in rows if each.name == FLOOR)
    others = sorted((r for r in rows if r is not floor), key=lambda r: -r.totals.mean(axis=0).sum())
    return [
        Standing(
            line(row.name, row.history, row.totals, None if row is floor else floor.totals, turns),
            row.cost,
            row.is_recorded,
        )
        for row in (floor, *others)
    ]
