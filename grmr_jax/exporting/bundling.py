"""Writing a bundle's files. Nothing in them depends on the time, or on where the run lay."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save

from grmr_jax import cache
from grmr_jax.data.conversations import ScoredAnswer
from grmr_jax.dialogs.reader import Reader
from grmr_jax.errors import UserError
from grmr_jax.exporting import sample
from grmr_jax.exporting.card import model_card
from grmr_jax.exporting.weights import WeightForm, stored_weights
from grmr_jax.files import write_json, write_text
from grmr_jax.runs import bundle
from grmr_jax.runs.config import Config
from grmr_jax.runs.reader_types import encoder_files
from grmr_jax.runs.trained import Trained
from grmr_jax.runs.trust import outside_code
from grmr_jax.text.config import FeatureConfig

MERGED_TOLERANCE = 0.05


def write(trained: Trained, folder: Path, form: WeightForm, remarks: str) -> bundle.Header:
    """All files but the header, which `seal` writes once no more are to come."""
    reader_type = trained.model.reader_type
    notes = reader_type.write_bundle(folder)
    config = _portable(trained.config.with_absolute_paths()).updated(notes.settings)
    arrays, settings = stored_weights(trained, form)
    config = config.updated(settings)
    changing = "answers.", *(f"model.{key}" for key in config.model.ADJUSTABLE)
    scores = {} if any(key.startswith(changing) for key in trained.changes) else trained.scores
    header = bundle.Header(
        step=trained.step,
        unknown_threshold=trained.unknown_threshold,
        scores={split: dict(sorted(each.items())) for split, each in scores.items()},
        pipeline=notes.pipeline,
        max_answer_tokens=trained.model.max_tokens,
        manifest=trained.manifest,
        lacks_encoder=form == "adapters",
    )
    weights = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    (folder / bundle.WEIGHTS).write_bytes(save(weights))
    card = "\n".join(filter(None, (model_card(config, header, notes), remarks)))
    texts = {} if header.lacks_encoder else encoder_files(reader_type)
    for name, text in {bundle.CONFIG: config.to_yaml(), bundle.CARD: card, **texts}.items():
        write_text(folder / name, text)
    return header


def seal(header: bundle.Header, folder: Path) -> None:
    sums = cache.checksums(folder)
    write_json(folder / bundle.HEADER, header.model_dump(mode="json") | {"files": sums})


def check(trained: Trained, folder: Path, form: WeightForm) -> None:
    """Open the bundle as a user would, and hold a conversation with it and with the model."""
    bundled = Trained(folder, outside_code(trained.config.with_absolute_paths()))

    def answers(model: Trained) -> list[ScoredAnswer]:
        dialog = Reader(model).start(sample.CONVERSATION.passage)
        return [dialog.ask(turn.question) for turn in sample.CONVERSATION.turns]

    ours, theirs = answers(trained), answers(bundled)
    if form == "merged":  # Rounding may tip a close call, and all later turns with it.
        agrees = abs(ours[0].score - theirs[0].score) < MERGED_TOLERANCE
    else:
        agrees = bundled.fingerprint == trained.fingerprint and ours == theirs
    if not agrees:
        raise UserError("The export doesn't answer as the model does, and was not kept.")


def _portable(config: Config) -> Config:
    """Without the paths of this machine, but for that of a spaCy pipeline in a folder."""
    changes: dict[str, object] = {f"data.{split}": None for split, _ in config.data}
    changes["train.init_from"] = None
    if not config.model.USES_FEATURES:
        changes |= {f"features.{key}": value for key, value in FeatureConfig()}
    if config.model.encoder and Path(config.model.encoder).is_absolute():
        changes["model.encoder"] = Path(config.model.encoder).name
    return config.updated(changes)
