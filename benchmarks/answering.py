"""A trained model's speed through the Python API, as one line of JSON."""

import argparse
import json
import time
from collections.abc import Callable
from statistics import median

from grmr_jax.data import sources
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--text", action="store_true", help="Reader.predict too, with spaCy.")
    parser.add_argument("--ask", action="store_true", help="Dialog.ask too.")
    args = parser.parse_args()

    trained, dataset = Trained(args.model), sources.load(args.data)
    recipe = trained.model.recipe
    units = sum(len(each.turns) for each in recipe.examples([recipe.open(recipe.prepare(dataset))]))
    asked = [(each.passage, [t.question for t in each.turns]) for each in dataset.conversations]

    # This is all of `grmr eval` but loading the model: reading, answering and scoring.
    first, later = first_and_later(lambda: evaluate(trained, args.data))
    found = {"prediction /s": units / later, "prediction's compiling, s": first - later}
    if args.text:
        reader = Reader(trained)
        _, later = first_and_later(lambda: reader.predict(asked))
        found["prediction, from text /s"] = units / later
    if args.ask:
        passage, questions = asked[0]
        dialog = Reader(trained).start(passage)
        _, *times = (seconds(lambda text=text: dialog.ask(text)) for text in questions * 4)
        found["ask /s"] = 1 / median(times)
    print(json.dumps(found))


if __name__ == "__main__":
    main()
