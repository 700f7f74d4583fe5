"""What a long text costs a model: in F1, and in the time of a turn.

    python benchmarks/long_texts.py MODEL DATA [--parts scores times]

Each of DATA's passages is hidden among nine others. In the conversations that jump, three questions
about another of the ten come first, and are not scored.
"""

import argparse
import time
from dataclasses import replace
from itertools import cycle, islice
from statistics import median

import numpy as np

from grmr_jax.cli.process import load
from grmr_jax.data import sources
from grmr_jax.data.conversations import Conversation, Dataset, Turn
from grmr_jax.dialogs.reader import Reader
from grmr_jax.metrics.scoring import score
from grmr_jax.runs.splits import Split

OTHERS, BEFORE_THE_JUMP, LONG = 9, 3, 35_000


def hidden(own: Conversation, dataset: Dataset, seed: int, *, jumps: bool) -> Conversation:
    rng = np.random.default_rng(seed)
    others = [each for each in dataset.conversations if each.passage != own.passage]
    row = [others[index] for index in rng.choice(len(others), OTHERS, replace=False)]
    other = row[rng.integers(OTHERS)]
    row.insert(rng.integers(OTHERS + 1), own)
    passage = "\n\n".join(each.passage for each in row)

    def moved(turn: Turn, source: Conversation) -> Turn:
        if (answer := turn.answer).start is None:
            return turn
        shift = passage.index(source.passage)
        return replace(
            turn, answer=replace(answer, start=answer.start + shift, end=answer.end + shift)
        )

    earlier = (replace(moved(t, other), id=f"{seed} {t.id}") for t in other.turns)
    turns = *islice(earlier, BEFORE_THE_JUMP * jumps), *(moved(turn, own) for turn in own.turns)
    return replace(own, passage=passage, turns=turns)


def scores(reader: Reader, dataset: Dataset) -> None:
    trained, model = reader.trained, reader.trained.model
    for title, jumps in ("hidden", False), ("hidden, after a jump", True):
        numbered = enumerate(dataset.conversations)
        mixed = replace(
            dataset, conversations=tuple(hidden(c, dataset, n, jumps=jumps) for n, c in numbered)
        )
        split = Split(title, [model.reader_type.featurise(mixed)])
        found = model.evaluate(trained.rounded, split, trained.unknown_threshold).predictions
        print(f"F1 with gold history, {title}: {score(dataset, found)['f1']:.1f}", flush=True)


def times(reader: Reader, dataset: Dataset, turns: int) -> None:
    first, whole = dataset.conversations[0], "\n\n".join(c.passage for c in dataset.conversations)
    texts = {"alone": first.passage, "hidden": hidden(first, dataset, 0, jumps=False).passage}
    for title, passage in (texts | {"long": whole[:LONG]}).items():
        reader.start(passage).ask("Who?")  # It compiles.
        began, seconds = time.perf_counter(), []
        dialog = reader.start(passage)
        for turn in islice(cycle(first.turns), turns if title == "alone" else min(turns, 20)):
            dialog.ask(turn.question)
            seconds.append(time.perf_counter() - began - sum(seconds))
        print(
            f"{title}, {len(passage):,} characters: up to the first answer {seconds[0]:.3f} s, "
            f"turns 2 to 11 {median(seconds[1:11]):.3f} s, "
            f"the last ten of {len(seconds)} {median(seconds[1:][-10:]):.3f} s",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--parts", nargs="+", default=["scores", "times"])
    parser.add_argument("--turns", type=int, default=200)
    args = parser.parse_args()
    reader, dataset = load(args.model, {}), sources.load(args.data)
    if "scores" in args.parts:
        scores(reader, dataset)
    if "times" in args.parts:
        times(reader, dataset, args.turns)


if __name__ == "__main__":
    main()
