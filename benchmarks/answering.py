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


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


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
    first, second = (seconds(lambda: evaluate(trained, args.data)) for _ in range(2))
    found = {"prediction /s": units / second, "prediction's compiling, s": first - second}
    if args.text:
        reader = Reader(trained)
        _, second = (seconds(lambda: reader.predict(asked)) for _ in range(2))
        found["prediction, from text /s"] = units / second
    if args.ask:
        passage, questions = asked[0]
        dialog = Reader(trained).start(passage)
        _, *times = (seconds(lambda text=text: dialog.ask(text)) for text in questions * 4)
        found["ask /s"] = 1 / median(times)
    print(json.dumps(found))


if __name__ == "__main__":
    main()
