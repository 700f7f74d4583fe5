"""F1 against turns a second, for a model at several settings, as lines of JSON.

    python benchmarks/frontier.py DATA MODEL [--kept 64 128 192]

Speed is that of `Reader.predict` from text, on DATA's first conversations. F1 is with gold history.
"""

import argparse
import json

from answering import first_and_later

from grmr_jax.cli.process import load
from grmr_jax.data import sources
from grmr_jax.runs.evaluate import evaluate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("model")
    parser.add_argument("--kept", type=int, nargs="+", default=[None])
    parser.add_argument("--conversations", type=int, default=8)
    parser.add_argument("--parts", nargs="+", default=["f1", "speed"])
    args = parser.parse_args()
    chosen = sources.load(args.data).conversations[: args.conversations]
    asked = [(each.passage, [turn.question for turn in each.turns]) for each in chosen]
    for kept in args.kept:
        reader, found = load(args.model, {"model.kept_tokens": kept} if kept else {}), {}
        if "f1" in args.parts:
            found["f1"] = evaluate(reader.trained, args.data).scores["f1"]
        if "speed" in args.parts:
            _, seconds = first_and_later(lambda: reader.predict(asked))  # noqa: B023
            found["turns_per_second"] = sum(len(each.turns) for each in chosen) / seconds
        print(json.dumps({"kept_tokens": kept, **found}), flush=True)


if __name__ == "__main__":
    main()
