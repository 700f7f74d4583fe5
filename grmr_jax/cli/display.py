"""Scores as text for a terminal."""

from collections.abc import Mapping
from typing import Any

_QUAC_LABELS = {
    "f1": "F1",
    "heq_q": "HEQ-Q",
    "heq_d": "HEQ-D",
    "unfiltered_f1": "unfiltered F1",
    "human_f1": "human F1",
    "unanswerable_accuracy": "unanswerable accuracy",
    "yesno_accuracy": "yesno accuracy",
    "followup_accuracy": "followup accuracy",
}
_HARMLESS = "\n\u200c\u200d"  # The joiners are part of Persian words and of emoji.


def printable(text: str) -> str:
    """`text` with its control characters spelled out, so that a file can't drive the terminal."""
    return "".join(c if c.isprintable() or c in _HARMLESS else ascii(c)[1:-1] for c in text)


def score_table(scores: Mapping[str, Any]) -> str:
    lines = _f1_and_em_lines(scores) if "em" in scores else _quac_lines(scores)
    if "history" in scores:
        lines.append(f"Earlier answers in the history were {scores['history']}.")
    if scores.get("missing"):
        lines.append(
            f"{scores['missing']} of {scores['turns']} turns have no prediction and score 0."
        )
    if scores.get("extra"):
        lines.append(f"{scores['extra']} predictions are for no question of this data.")
    if scores.get("trained_on"):
        lines.append(f"The model was trained on {scores['trained_on']} of these conversations.")
    return "\n".join(lines)


def _f1_and_em_lines(scores: Mapping[str, Any]) -> list[str]:
    rows = list(scores.get("domains", {}).items())
    for pair in ("in_domain", "out_domain"), ("has_answer", "no_answer"):
        if scores.keys() >= set(pair):
            rows += [(name, scores[name]) for name in pair]
    return [f"{'':<22}{'F1':>7}{'EM':>7}{'turns':>8}"] + [
        f"{printable(name):<22}{row['f1']:7.1f}{row['em']:7.1f}{row['turns']:8d}"
        for name, row in [*rows, ("overall", scores)]
    ]


def _quac_lines(scores: Mapping[str, Any]) -> list[str]:
    known = {
        label: scores[key] for key, label in _QUAC_LABELS.items() if scores.get(key) is not None
    }
    lines = [f"{label:<22}{value:7.1f}" for label, value in known.items()]
    return [*lines, f"{'turns':<22}{scores['turns']:7d}"]
