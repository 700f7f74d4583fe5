"""A trained model's speed in one way of answering, as one line of JSON."""

import argparse
import json
import time
from collections.abc import Callable
from functools import partial
from statistics import median

from grmr_jax.cli.process import configure_for, restart_with_huge_pages
from grmr_jax.data import sources
from grmr_jax.data.conversations import Dataset
from grmr_jax.dialogs.reader import Reader
from grmr_jax.runs.evaluate import evaluate
from grmr_jax.runs.trained import Trained

LONG = 2.5  # Seconds.


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def first_and_later(work: Callable[[], object]) -> tuple[float, float]:
    """The later time is a median of three, as the baselines' is, unless one call is long enough."""
    first, second = seconds(work), seconds(work)
    return first, median([second, seconds(work), seconds(work)]) if second < LONG else second


def as_eval(trained: Trained, data: str) -> dict[str, float]:
    """All of `grmr eval` but loading the model: reading, answering and scoring."""
    units = count_units(trained, sources.load(data))
    first, later = first_and_later(lambda: evaluate(trained, data))
    return {"prediction /s": units / later, "prediction's compiling, s": first - later}


def from_text(trained: Trained, data: str) -> dict[str, float]:
    reader, dataset = Reader(trained), sources.load(data)
    asked = [(each.passage, [t.question for t in each.turns]) for each in dataset.conversations]
    _, later = first_and_later(lambda: reader.predict(asked))
    return {"prediction, from text /s": count_units(trained, dataset) / later}


def in_dialog(trained: Trained, data: str) -> dict[str, float]:
    first = sources.load(data).conversations[0]
    dialog = Reader(trained).start(first.passage)
    _, *times = (seconds(partial(dialog.ask, turn.question)) for turn in first.turns * 4)
    return {"ask /s": 1 / median(times)}


def turn_by_turn(trained: Trained, data: str) -> dict[str, float]:
    """Whole conversations, each from the start of its dialog."""
    reader, dataset = Reader(trained), sources.load(data)

    def converse(turns: int | None) -> None:
        for each in dataset.conversations:
            dialog = reader.start(each.passage)
            for turn in each.turns[:turns]:
                dialog.ask(turn.question)

    converse(1)  # It compiles.
    return {"ask /s": sum(1 for _ in dataset.turns()) / seconds(partial(converse, None))}


def count_units(trained: Trained, dataset: Dataset) -> int:
    """The turns, or BERT's windows."""
    reader_type = trained.model.reader_type
    return sum(len(each.turns) for each in reader_type.examples([reader_type.open(dataset)]))


WAYS = {"eval": as_eval, "text": from_text, "ask": in_dialog, "turns": turn_by_turn}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("way", choices=WAYS)
    args = parser.parse_args()
    if args.way == "eval":
        restart_with_huge_pages()  # The command does, and the Python API doesn't.
    configure_for(args.model)
    print(json.dumps(WAYS[args.way](Trained(args.model), args.data)))


if __name__ == "__main__":
    main()
