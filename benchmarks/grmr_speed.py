"""GRMR's training speed here and in PyTorch, on the same sizes and in alternation.

    GRMR_SHARED=DIR python benchmarks/grmr_speed.py --torch-python PYTHON_WITH_TORCH

DIR/baselines/grmr_torch.py is the PyTorch side. This side is timed through `grmr train`.
"""

import tempfile
from pathlib import Path

from racing import parse_arguments, race, time_baseline, time_training, write_stories

SIZES = {"batch": 8, "tokens": 352, "turns": 15, "question": 12}


def main() -> None:
    args = parse_arguments(__doc__, SIZES)

    def pytorch(precision: str) -> float:
        options = {name: getattr(args, name) for name in SIZES} | {"dtype": precision}
        return time_baseline("grmr_torch.py", args, options)["train_turns_per_s"]

    def ours(precision: str) -> float:
        settings = {
            "data.train": data,
            "features.spacy": "blank:en",
            "features.vectors": "random:300",
            "model.precision": precision,
            "train.batch_size": args.batch,
        }
        return time_training("grmr_coqa", settings, args.steps, "turns")

    with tempfile.TemporaryDirectory() as scratch:
        data, words = Path(scratch, "data.json"), [f"w{number:05}" for number in range(20000)]
        stories = args.batch * (args.steps + 1)
        write_stories(data, words, stories, args.tokens, args.turns, args.question)
        race({"PyTorch": pytorch, "grmr-jax": ours}, args, "turns")


if __name__ == "__main__":
    main()
