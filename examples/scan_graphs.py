"""Hold a conversation with a scan reader's exported graphs, without grmr-jax.

python examples/scan_graphs.py EXPORT examples/passage.txt "Where does Ada live?" "And Bo?"
"""

import re
import sys
from pathlib import Path

import numpy as np
from runtimes import decode, open_graph
from tokenizers import Tokenizer

export, questions = Path(sys.argv[1]), sys.argv[3:]
passage = Path(sys.argv[2]).read_text(encoding="utf-8")
tokenizer = Tokenizer.from_file(str(export / "tokenizer.json"))


def pieces(text: str) -> list[tuple[int, tuple[int, int]]]:
    """RoBERTa has pieces for white space, which the reader leaves out."""
    found = tokenizer.encode(text, add_special_tokens=False)
    pairs = zip(found.ids, found.offsets, strict=True)
    return [(piece, at) for piece, at in pairs if text[slice(*at)].strip()]


ids, offsets = zip(*pieces(passage), strict=True)
# Simpler than the project's own sentences, so a long passage may be routed a little differently.
ends = [found.end() for found in re.finditer(r"[.!?]\s", passage)]
sentences, lengths = [], [0]
for before, now in zip([0, *(at for at, _ in offsets)], (at for at, _ in offsets), strict=False):
    if lengths[-1] == 40 or (lengths[-1] >= 8 and any(before < end <= now for end in ends)):
        lengths.append(0)
    lengths[-1] += 1
    sentences.append(len(lengths) - 1)

(_, encode), (inputs, turn) = open_graph(export, "encode"), open_graph(export, "turn")
known = {"passage.ids": ids, "passage.mask": [True] * len(ids)}
known |= {"passage.sentences": sentences, "passage.lengths": lengths}
known |= encode(known)
[room], _ = inputs["question.ids"]
for question in questions:
    asked = [piece for piece, _ in pieces(f" {question}")][:room]
    known["question.ids"] = np.pad(asked, (0, room - len(asked)))
    known["question.mask"] = np.arange(room) < len(asked)
    said = turn(known)
    known |= {name.removeprefix("next_"): said[name] for name in said if name.startswith("next_")}
    print(decode(export, said, passage, offsets))
