"""What `grmr train` prints when a run is finished."""

import textwrap

from grmr_jax.api import Run
from grmr_jax.cli.display import score_table
from grmr_jax.data import sources, synthetic
from grmr_jax.metrics.overlap import percent
from grmr_jax.metrics.scoring import SCORERS
from grmr_jax.runs.config import Config
from grmr_jax.runs.folder import RunFolder

_HEADINGS = {"dev": "Dev, which is also what the run was tuned on", "test": "Test"}


def summarise_run(config: Config, run: Run) -> str:
    sections = [f"The model is step {run.step} of {run.path}."]
    if config.train.init_from:
        sections += _fine_tuning_sections(run)
    for split, scores in run.scores.items():
        names = " + ".join(getattr(config.data, split))
        sections.append(f"{_HEADINGS[split]} ({names}):\n{score_table(scores)}")
    match config.data.test:
        case [source] if source.startswith("demo:") and sources.is_split(source):
            sections += _demo_sections(source, run)
    return "\n\n".join(sections)


def _fine_tuning_sections(run: Run) -> list[str]:
    if "dev" not in run.scores:
        return [
            "Nothing checked the result, which may be worse than the model that it started from.\n"
            "With --set data.dev=FILE, both are scored and the better is kept."
        ]
    if (before := run.dev_f1_before) is None:
        return []
    if run.step == 0:
        return [
            f"Dev F1 was {before:.1f} before fine-tuning, and lower after every epoch.\n"
            "So the model keeps the weights that it started from."
        ]
    after = run.scores["dev"]["f1"]
    return [f"Dev F1 was {before:.1f} before fine-tuning, and is {after:.1f} after."]


def _demo_sections(source: str, run: Run) -> list[str]:
    dataset = sources.load(source)
    answers = sources.read_predictions(
        RunFolder(run.path).predictions("test", dataset.layout), dataset
    )
    follow_ups = filter(synthetic.is_follow_up, dataset.turns())
    turn_f1 = SCORERS[dataset.layout].turn_f1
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
