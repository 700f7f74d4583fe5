"""Run a BERT reader's exported graph without grmr-jax, for a first question and one window.

python examples/bert_graph.py EXPORT examples/passage.txt "Where does Ada live?"
"""

import sys
from pathlib import Path

import numpy as np
from runtimes import decode, open_graph
from tokenizers import Tokenizer

export, question = Path(sys.argv[1]), sys.argv[3]
passage = Path(sys.argv[2]).read_text(encoding="utf-8")
texts = f" {question}", passage
pair = Tokenizer.from_file(str(export / "tokenizer.json")).encode(*texts)
# RoBERTa has pieces for white space, which the reader leaves out.
pieces = zip(pair.ids, pair.sequence_ids, pair.offsets, strict=True)
kept = [(i, text, at) for i, text, at in pieces if text is None or texts[text][slice(*at)].strip()]
ids, owners, offsets = zip(*kept, strict=True)
in_passage = np.array([[owner == 1 for owner in owners]])

inputs, window = open_graph(export, "window")
lengths = {"windows": 1, "tokens": len(ids)}
known = {  # At a first turn, the history is nothing but padding.
    name: np.zeros([lengths.get(str(size), size) for size in shape], dtype)
    for name, (shape, dtype) in inputs.items()
}
known |= {
    "ids": [ids],
    "segments": in_passage.cumsum(axis=1) > 0,
    "mask": np.ones_like(in_passage),
    **dict.fromkeys(["in_passage", "history.hae", "history.poshae"], in_passage),
}
logits = {name: rows[0] for name, rows in window(known).items()}
print(decode(export, logits, passage, offsets))
