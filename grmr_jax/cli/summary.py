"""What `grmr train` prints when a run is finished."""

import textwrap
from typing import Any

from grmr_jax.cli.display import score_table
from grmr_jax.data import sources, synthetic
from grmr_jax.metrics.coqa import turn_f1
from grmr_jax.metrics.overlap import percent
from grmr_jax.runs.config import Config
from grmr_jax.runs.folder import RunFolder

_HEADINGS = {"dev": "Dev, which is also what the run was tuned on", "test": "Test"}


def summarise_run(config: Config, workdir: str, result: dict[str, Any]) -> str:
    sections = [f"The model is step {result['step']} of {workdir}."]
    for split, scores in result["scores"].items():
        names = " + ".join(getattr(config.data, split))
        sections.append(f"{_HEADINGS[split]} ({names}):\n{score_table(scores)}")
    match config.data.test:
        case [source] if source.startswith("demo:") and sources.is_split(source):
            sections += _demo_sections(source, workdir)
    return "\n\n".join(sections)


def _demo_sections(source: str, workdir: str) -> list[str]:
    dataset = sources.load(source)
    answers = sources.read_predictions(
        RunFolder(workdir).predictions("test", dataset.layout), dataset
    )
    follow_ups = filter(synthetic.is_follow_up, dataset.turns())
    f1 = percent([turn_f1(turn, answers[turn.id].text) for turn in follow_ups])
    sample = dataset.conversations[0]
    lines = [
        f"  {turn.question:<36}{answers[turn.id].text:<13} (gold: {turn.references[0]})"
        for turn in sample.turns
    ]
    return [
        f"F1 on the follow-up questions, which need the history: {f1:.1f}",
        "\n".join(["The first test conversation:", textwrap.fill(sample.passage, 88), *lines]),
        "The demo's data is synthetic. Its scores show how well the model uses its memory,\n"
        "and say nothing about real conversations.",
    ]
