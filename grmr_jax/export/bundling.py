"""Writing a bundle's files. Nothing in them depends on the time, or on where the run lay."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save

from grmr_jax import cache
from grmr_jax.dialogs.reader import Reader
from grmr_jax.errors import UserError
from grmr_jax.export import probe
from grmr_jax.export.card import model_card
from grmr_jax.files import write_json, write_text
from grmr_jax.runs import bundle
from grmr_jax.runs.config import Config
from grmr_jax.runs.trained import Trained
from grmr_jax.text import pipelines, vectors

CARD = "README.md"


def write(trained: Trained, folder: Path) -> bundle.Header:
    """All files but the header, which `seal` writes once no more are to come."""
    config, is_grmr = (
        _portable(trained.config.with_absolute_paths()),
        trained.config.model.reader == "grmr",
    )
    features = trained.config.features
    rescored = any(key.startswith(("answers.", "model.selection")) for key in trained.changes)
    scores = {} if rescored else trained.scores
    header = bundle.Header(
        step=trained.step,
        unknown_threshold=trained.unknown_threshold,
        scores={split: dict(sorted(each.items())) for split, each in scores.items()},
        pipeline=pipelines.title(features.spacy) if is_grmr else None,
        max_answer_tokens=trained.model.max_tokens,
        manifest=trained.manifest,
    )
    if is_grmr and not vectors.is_random(features.vectors):
        vectors.copy(features.vectors, folder / bundle.VECTORS)
    weights = {name: np.ascontiguousarray(array) for name, array in trained.arrays().items()}
    (folder / bundle.WEIGHTS).write_bytes(save(weights))
    texts = {
        bundle.CONFIG: config.to_yaml(),
        CARD: model_card(config, header, trained.model.recipe.history("gold")),
    }
    for name, text in (texts | trained.model.recipe.files()).items():
        write_text(folder / name, text)
    return header


def seal(header: bundle.Header, folder: Path) -> None:
    sums = cache.checksums(folder)
    write_json(folder / bundle.HEADER, header.model_dump(mode="json") | {"files": sums})


def check(trained: Trained, folder: Path) -> None:
    """Open the bundle as a user would, and hold a conversation with it and with the model."""
    rule, pipeline = trained.config.rule, trained.config.features.spacy
    named = {"model.memory": rule} if rule else {}
    if pipelines.is_custom_folder(pipeline):
        named["features.spacy"] = pipeline
    bundled = Trained(folder, named)

    def answers(model: Trained) -> list[object]:
        dialog = Reader(model).start(probe.CONVERSATION.passage)
        return [dialog.ask(turn.question) for turn in probe.CONVERSATION.turns]

    if bundled.fingerprint != trained.fingerprint or answers(bundled) != answers(trained):
        raise UserError("The export doesn't answer as the model does, and was not kept.")


def _portable(config: Config) -> Config:
    """Without the paths of this machine, but for that of a spaCy pipeline in a folder."""
    changes: dict[str, object] = {f"data.{split}": None for split, _ in config.data}
    changes["train.init_from"] = None
    if config.model.reader == "grmr":
        changes["features.vectors"] = vectors.title(config.features.vectors)
    else:
        changes |= {f"features.{key}": value for key, value in Config().features}
    if config.model.encoder and Path(config.model.encoder).is_absolute():
        changes["model.encoder"] = Path(config.model.encoder).name
    return config.updated(changes)
