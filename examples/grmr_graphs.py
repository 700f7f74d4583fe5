"""Run GRMR's exported graphs without grmr-jax.

python examples/grmr_graphs.py EXPORT examples/passage.txt "Where does Ada live?" "And Bo?"
"""

import hashlib
import json
import sys
from pathlib import Path

import numpy as np
import spacy
import yaml
from runtimes import decode, open_graph

export, questions = Path(sys.argv[1]), sys.argv[3:]
passage = Path(sys.argv[2]).read_text(encoding="utf-8")
features = json.loads((export / "bundle.json").read_bytes())["manifest"]["features"]
pipeline = yaml.safe_load((export / "config.yaml").read_bytes())["features"]["spacy"]
if pipeline.startswith("blank:"):
    nlp = spacy.blank(pipeline.removeprefix("blank:"))
    nlp.add_pipe("lemmatizer", config={"mode": "lookup"}).initialize()
else:
    nlp = spacy.load(pipeline, exclude=["parser", "senter"])
if has_table := (export / "vectors").exists():
    rows = json.loads((export / "vectors/words.json").read_bytes())
    table = np.load(export / "vectors/table.npy", mmap_mode="r")


def vector(word: str) -> np.ndarray:
    if not has_table:  # The demo's random vectors.
        digest = hashlib.shake_128(word.lower().encode()).digest(features["word_width"])
        return np.frombuffer(digest, np.uint8) % 2 - 0.5
    row = rows.get(word, rows.get(word.lower()))
    return np.zeros(features["word_width"]) if row is None else table[row]


def read(text: str) -> tuple[list, np.ndarray, np.ndarray]:
    """The tokens, their vectors, and the three forms in which words are matched."""
    tokens = [token for token in nlp(text) if not token.is_space]
    forms = [(token.text, token.lower_, token.lemma_ or token.lower_) for token in tokens]
    return tokens, np.array([vector(token.text) for token in tokens]), np.array(forms)


def numbered(tags: list[str], known: list[str]) -> np.ndarray:
    return np.array([known.index(tag) if tag in known else 0 for tag in tags])


(_, encode), (_, turn) = open_graph(export, "encode"), open_graph(export, "turn")
tokens, words, forms = read(passage)
known = {
    "words": words,
    "pos": numbered([token.tag_ for token in tokens], features["pos_tags"]),
    "ner": numbered([token.ent_type_ for token in tokens], features["ner_tags"]),
    "mask": np.ones(len(tokens), bool),
}
known |= encode(known)
for question in questions:
    _, known["question.words"], asked = read(question)
    known["question.mask"] = np.ones(len(asked), bool)
    known["question.matches"] = (forms[:, None] == asked).any(axis=1)
    said = turn(known)
    known |= {name.removeprefix("next_"): said[name] for name in said if name.startswith("next_")}
    print(decode(export, said, passage, [(token.idx, token.idx + len(token)) for token in tokens]))
