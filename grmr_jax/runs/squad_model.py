"""A model in the transformers library's layout that was trained on SQuAD, as a stored model."""

from functools import cached_property
from pathlib import Path

import numpy as np

from grmr_jax.layers.model_def import Weights
from grmr_jax.readers.config import PieceSpec
from grmr_jax.readers.on_pieces import MAX_ANSWER_PIECES
from grmr_jax.runs.config import Config, defaults
from grmr_jax.runs.manifest import Manifest, Snapshot, Source
from grmr_jax.text import encoders

CONFIG = "config.json"


class SquadModel:
    """It is a BERT reader that hears no history."""

    def __init__(self, name: str, path: Path) -> None:
        self._name, self.path = name, path

    @cached_property
    def encoder(self) -> encoders.Encoder:
        return encoders.fetch(self._name)

    def read(self) -> tuple[Config, Manifest]:
        spec, usual = self.encoder.spec, defaults("bert")
        window = min(usual.flat()["model.window"], spec.architecture.max_tokens)
        sizes = {"window": window, "stride": 2 * window // 3, "question_tokens": window // 6}
        settings = {"encoder": self._name, "history": "none", **sizes}
        manifest = Manifest(
            reader="bert",
            data={},
            features=PieceSpec(**dict(spec)),
            max_answer_tokens=MAX_ANSWER_PIECES,
            dialog_acts=False,
            sources={"train": [Source(name="the encoder's own", layout="squad2")]},
        )
        return usual.updated({f"model.{key}": each for key, each in settings.items()}), manifest

    def snapshot(self, shapes: Weights) -> Snapshot:
        """Its span head comes with its encoder, and already scores "unknown"."""
        kinds: Weights = {
            name: np.zeros(each.shape, np.float32)  # type: ignore[misc]
            for name, each in shapes.items()
            if name.startswith("kinds.")
        }
        return Snapshot(0, kinds, 0.0, {})
