"""The time to answer a conversation on one encoder: GRMR, against ImpFeat, which reads it anew.

Each model has had one step of training. The passage fills one window, which suits ImpFeat best.
"""

import argparse
import statistics
import sys
from functools import partial
from pathlib import Path

from answering import seconds
from generated import single_pieces, write_stories
from workloads import output_of

import grmr_jax
from grmr_jax.cli.process import configure_for
from grmr_jax.data import sources
from grmr_jax.dialogs.reader import Reader

MODELS = {
    "GRMR": ["grmr_coqa", "--set=features.spacy=blank:en", "--set=features.vectors=random:300"],
    "ImpFeat": ["impfeat_coqa"],
}


def in_a_dialog(reader: Reader, passage: str, questions: list[str]) -> object:
    return list(map(reader.start(passage).ask, questions))


def in_one_call(reader: Reader, passage: str, questions: list[str]) -> object:
    return reader.predict([(passage, questions)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workdir", type=Path, help="Where the two models are kept.")
    parser.add_argument("--encoder", default="google-bert/bert-base-uncased")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()

    args.workdir.mkdir(parents=True, exist_ok=True)
    write_stories(data := args.workdir / "data.json", single_pieces(), 1, tokens=352, turns=15)
    settings = {"data.train": data, "data.dev": "null", "model.encoder": args.encoder}
    settings |= {"train.max_steps": 1, "train.batch_size": 1}
    options = [f"--set={key}={value}" for key, value in settings.items()]
    for name, preset in MODELS.items():
        train = sys.executable, "-m", "grmr_jax", "train", "--workdir", args.workdir / name
        output_of(*train, *preset, *options)
    configure_for(str(args.workdir / "GRMR"))
    readers = {name: grmr_jax.load(args.workdir / name) for name in MODELS}
    [story] = sources.load(str(data)).conversations
    asked = story.passage, [turn.question for turn in story.turns]

    for way in in_a_dialog, in_one_call:
        works = [partial(way, reader, *asked) for reader in readers.values()]
        _compiling, *rounds = ([seconds(work) for work in works] for _ in range(1 + args.rounds))
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        ratios = sorted(slow / fast for fast, slow in rounds)
        print(
            f"{way.__name__}: GRMR {ours:.2f} s, ImpFeat {theirs:.2f} s, "
            f"{theirs / ours:.1f} times ({ratios[0]:.1f} to {ratios[-1]:.1f})"
        )


if __name__ == "__main__":
    main()
