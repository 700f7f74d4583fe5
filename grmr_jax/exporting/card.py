"""A bundle's model card: what the model is, its data, its scores and its terms."""

import json
import re
from itertools import starmap

from grmr_jax.markdown import code
from grmr_jax.readers.contract import BundleNotes
from grmr_jax.runs.bundle import Header
from grmr_jax.runs.config import Config

_USES = {
    "earlier": "training, before this run",
    "train": "training",
    "dev": "dev: the choice of checkpoint and threshold",
    "test": "test",
}
_LAYOUTS = {
    "coqa": "CoQA",
    "quac": "QuAC",
    "squad1": "SQuAD 1.1",
    "squad2": "SQuAD 2.0",
    "jsonl": "grmr-jax",
    None: "not recorded",
}
_SCORES = {"f1": "F1", "em": "EM", "heq_q": "HEQ-Q", "heq_d": "HEQ-D"}
_TERMS = {
    "coqa": "CoQA is by Reddy, Chen and Manning (2019). Its Wikipedia and literature passages are "
    "CC BY-SA 4.0, and those from MCTest, RACE and CNN keep their own terms.",
    "quac": "QuAC is by Choi et al. (2018), and is CC BY-SA 4.0.",
}
_GENERATED = re.compile(r"(demo|hard_probe|probe\d*):")
_CARD = """\
---
library_name: grmr-jax
pipeline_tag: question-answering
---

# A conversational reader

{model}

It points at answers in a passage, and can point at a wrong one with confidence.

```python
import grmr_jax

dialog = grmr_jax.load("this/folder"{named}).start(passage)
print(dialog.ask(question).text)
```

## Data

| use | name | layout | conversations |
| --- | --- | --- | --- |
{data}

## Scores

{scores}

## Terms

The weights are subject to the terms of all that they were made from.

{terms}
"""


def model_card(config: Config, header: Header, notes: BundleNotes) -> str:
    sources = [(use, each) for use in _USES for each in header.manifest.sources.get(use, ())]
    rows = (
        f"| {_USES[use]} | {code(each.name)} | {_LAYOUTS[each.layout]} "
        f"| {each.conversations or ''} |"
        for use, each in sources
    )
    real = {each.layout for _, each in sources if not _GENERATED.match(each.name)}
    terms = [text for layout, text in _TERMS.items() if real & {layout, None}]
    if any(_GENERATED.match(each.name) for _, each in sources):
        terms.append("The demo and the probe are generated, and teach nothing about real text.")
    if real & {"squad1", "squad2"}:
        terms.append("SQuAD is by Rajpurkar et al. (2016 and 2018), and is CC BY-SA 4.0.")
    terms.append("Other data keeps the terms of its owner.")
    terms += notes.terms
    model = f"{notes.description} These are the weights of step {header.step}."
    if config.model.encoder:
        source = code(config.model.encoder)
        model += f" Its encoder, {source}, had seen data of its own before."
        terms.append(f"The encoder, {source}, keeps the terms in its own model card.")
    return _CARD.format(
        model=model,
        data="\n".join(rows),
        scores=_scores(header, config.model.heard("gold")),
        named=f', {{"model.memory": {json.dumps(config.rule)}}}' if header.manifest.rule else "",
        terms="\n".join(f"- {text}" for text in terms),
    )


def _scores(header: Header, history: str | None) -> str:
    if not header.scores:
        return "None was measured with these settings."
    lines = starmap(_score_line, header.scores.items())
    seen = f", with {history} earlier answers as the history" if history else ""
    return "\n".join([f"As measured in training{seen}.", "", *lines])


def _score_line(split: str, scores: dict[str, float]) -> str:
    parts = [f"{label} {scores[key]:.1f}" for key, label in _SCORES.items() if key in scores]
    if seen := scores.get("trained_on"):
        parts.append(f"but it was trained on {seen:.0f} of these conversations")
    return f"- {split}: {', '.join(parts)}"
