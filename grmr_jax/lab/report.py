"""One HTML file that shows how one or two runs learned, and what they answer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.resources import files
from itertools import starmap
from typing import Any, NamedTuple

import jinja2
import numpy as np
from plotly.offline import get_plotlyjs

from grmr_jax import outputs
from grmr_jax.data.conversations import Conversation, Dataset, Predictions, Turn
from grmr_jax.files import parse_json, read_text
from grmr_jax.lab.cost import TOKENS, Cost, rule_cost
from grmr_jax.lab.recorded import Recorded
from grmr_jax.lab.results import Result, require_same_data
from grmr_jax.locations import AnyPath, resolved
from grmr_jax.memory.rules import RULES
from grmr_jax.metrics.scoring import SCORERS, Scores, score
from grmr_jax.modes import usual_modes
from grmr_jax.readers import figures
from grmr_jax.readers.figures import Figure
from grmr_jax.runs.splits import Split
from grmr_jax.runs.trained import Trained

WRONG_BELOW = 50  # F1.


class Shown(NamedTuple):
    predictions: Predictions  # Made anew, since the official formats hold no offsets.
    by_conversation: Mapping[object, list[Figure]]
    by_turn: Mapping[str, list[Figure]]
    read: Mapping[str, list[tuple[int, int]]]


@usual_modes()
def render(results: Sequence[Result], split: str, limit: int, changes: Mapping[str, Any]) -> str:
    require_same_data(results)
    whole = results[0].dataset
    dataset = Dataset(whole.layout, tuple(whole.with_turns()[:limit]))
    models = [_trained(result, changes) for result in results]
    shown = [_run(each, dataset) for each in models]
    names = [resolved(result.folder.path).name for result in results]
    if len(set(names)) < len(names):  # As in a sweep, where each is a seed's folder.
        names = ["/".join(resolved(result.folder.path).parts[-2:]) for result in results]
    scores = [
        score(whole, each.predictions) | {"history": each.history, "trained_on": each.trained_on}
        for each in results
    ]
    data = {
        "curves": _curves(dict(zip(names, results, strict=True))),
        "costs": _costs(dict(zip(names, zip(models, scores, strict=True), strict=True)), split),
        "conversations": [_conversation(each, dataset, shown) for each in dataset.conversations],
    }
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    return environment.from_string(_template()).render(
        names=names,
        scores=scores,
        split=split,
        total=len(whole.with_turns()),
        data=data,
        wrong_below=WRONG_BELOW,
        plotly=get_plotlyjs(),
    )


def is_report(path: AnyPath) -> bool:
    head = _template().partition("<title>")[0].encode()
    return outputs.beginning(path, len(head)) == head


def _template() -> str:
    return (files("grmr_jax.lab") / "report.html.jinja").read_text(encoding="utf-8")


def _trained(result: Result, changes: Mapping[str, Any]) -> Trained:
    """Naming one run's rule says nothing of the other's."""
    own = dict(changes)
    if own.get("model.memory") != result.settings.get("model.memory"):
        own.pop("model.memory", None)
    return Trained(result.folder.path, own)


def _run(trained: Trained, dataset: Dataset) -> Shown:
    features = trained.model.reader_type.featurise(dataset)
    trained.check_features(features.spec)
    split = Split("the report's data", [features])
    predictions = trained.model.evaluate(
        trained.weights, split, trained.unknown_threshold
    ).predictions
    model = trained.model.model_def.bind(trained.weights)
    return Shown(predictions, *trained.model.reader_type.figures(model, features, predictions))


def _curves(results: Mapping[str, Result]) -> list[Figure]:
    def curve(result: Result, split: str, key: str) -> tuple[list[float], list[float]]:
        file = result.folder.path / "metrics.jsonl"
        lines = [parse_json(line, file) for line in read_text(file).splitlines()]
        own = [line for line in lines if line["split"] == split and line.get(key) is not None]
        return [line["epoch"] for line in own], [line[key] for line in own]

    return [
        figures.lines(title, "epoch", {name: curve(each, *what) for name, each in results.items()})
        for title, *what in (("Training loss", "train", "loss"), ("Dev F1", "dev", "f1"))
    ]


def _costs(runs: Mapping[str, tuple[Trained, Scores]], split: Any) -> list[Figure]:
    """F1 against each cost of a rule. A run on a track stands among the recorded ones."""
    recorded, own, shipped = Recorded.read(), {}, dict[str, tuple[Cost, float]]()
    for name, (trained, scores) in runs.items():
        model = trained.config.model
        if model.rule and scores["f1"] is not None:
            own[name] = rule_cost(*model.rule, model.rule_width), scores["f1"]
        track = recorded.track_of(trained.config, trained.manifest.data)
        for each in recorded.of(track) if track and not shipped else ():
            if each.name in RULES:
                f1 = np.sum(each.totals[split], axis=1).mean() / sum(recorded.turns[split])
                shipped[each.name] = rule_cost(each.name, {}, model.rule_width), f1

    def against(part: int, axis: str) -> Figure:
        groups = {
            # The axis has no 0, which is how many weights the rule `none` has.
            title: {name: (cost[part] or 1, f1) for name, (cost, f1) in group.items()}
            for title, group in {"these runs": own, "recorded": shipped}.items()
        }
        return figures.points("F1 and the rule's cost", axis, groups)

    axes = "weights", f"bytes of carry, for {TOKENS} tokens", "seconds a turn"
    return list(starmap(against, enumerate(axes))) if own else []


def _conversation(
    conversation: Conversation, dataset: Dataset, runs: Sequence[Shown]
) -> dict[str, Any]:
    def describe(turn: Turn) -> dict[str, Any]:
        assert turn.answer
        answers = [run.predictions[turn.id] for run in runs]
        f1 = SCORERS[dataset.layout].turn_f1
        scored = replace(turn, references=turn.references or (turn.answer.text,))
        return {
            "question": turn.question,
            "gold": {"text": turn.answer.text, "span": [turn.answer.start, turn.answer.end]},
            "answers": [
                {
                    "text": each.text,
                    "span": [each.start, each.end],
                    "f1": 100 * f1(scored, each.text),
                }
                for each in answers
            ],
            "read": [run.read.get(turn.id, []) for run in runs],
            "figures": [run.by_turn.get(turn.id, []) for run in runs],
        }

    return {
        "id": conversation.id,
        "passage": conversation.passage,
        "turns": list(map(describe, conversation.turns)),
        "figures": [run.by_conversation.get(conversation.id, []) for run in runs],
    }
