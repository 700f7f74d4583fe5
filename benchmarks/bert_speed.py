"""BERT-base's training speed here, without and with ImpFeat, and in PyTorch, in alternation.

    GRMR_SHARED=DIR python benchmarks/bert_speed.py --torch-python PYTHON_WITH_TRANSFORMERS

DIR/baselines/bert_torch.py is the PyTorch side, which has no history. This side is timed through
`grmr train`, on windows of exactly the same length.
"""

import tempfile
from functools import partial
from pathlib import Path

from racing import parse_arguments, race, time_baseline, time_training, write_stories

from grmr_jax.readers.bert.config import BertConfig
from grmr_jax.text import encoders

SIZES = {"batch": 4, "tokens": 384}
QUESTION, SPECIAL_TOKENS = 12, 3


def main() -> None:
    args = parse_arguments(__doc__, SIZES)

    def pytorch(precision: str) -> float:
        options = {"batch": args.batch, "tokens": args.tokens, "dtype": precision}
        return time_baseline("bert_torch.py", args, options)["train_windows_per_s"]

    def ours(history: str, precision: str) -> float:
        settings = {
            "data.train": data,
            "model.history": history,
            "model.precision": precision,
            "model.window": args.tokens,
            "train.batch_size": args.batch,
        }
        return time_training("impfeat_coqa", settings, args.steps, "windows")

    vocabulary = encoders.locate(BertConfig().encoder, weights=False) / "vocab.txt"
    words = [word for word in vocabulary.read_text().split() if word.isascii() and word.isalpha()]
    with tempfile.TemporaryDirectory() as scratch:
        data, passage = Path(scratch, "data.json"), args.tokens - QUESTION - SPECIAL_TOKENS
        write_stories(data, words, args.batch, passage, args.steps + 1, QUESTION)
        sides = {f"grmr-jax, {name}": partial(ours, name) for name in ("none", "impfeat")}
        race({"PyTorch": pytorch, **sides}, args, "windows")


if __name__ == "__main__":
    main()
