"""What a model takes from its data, beside what its config says."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import SerializeAsAny, ValidationInfo, field_validator, model_validator

from grmr_jax.data.conversations import Dataset, Layout
from grmr_jax.data.quac import CANNOTANSWER
from grmr_jax.errors import UserError
from grmr_jax.layers.model_def import Weights
from grmr_jax.readers import registry
from grmr_jax.readers.config import Spec
from grmr_jax.runs.config import Config
from grmr_jax.runs.migrations import with_reader
from grmr_jax.settings import Count, Settings
from grmr_jax.text.encoders import EncoderSpec


class Source(Settings):
    name: str  # Without its folder, since a bundle may be published.
    layout: Layout | None = None
    conversations: int | None = None


class Manifest(Settings):
    reader: str
    data: dict[str, list[str]]  # The fingerprints of each split's data sets.
    features: SerializeAsAny[Spec]
    max_answer_tokens: Count
    dialog_acts: bool
    sources: dict[str, list[Source]] = {}  # By split. "earlier" is what `parent` was trained on.
    rule: str | None = None  # The fingerprint of its code, for a user's own memory rule.
    parent: str | None = None  # The fingerprint of the weights that training started from.
    untuned_threshold: float = 0.0  # For want of dev data: the parent's, if there is one.
    unknown_word: str | None = None  # How its parent heard "unknown" in the history, if not so.
    signatures: list[str] = []  # Of all conversations that it or its parents were trained on.

    _named = model_validator(mode="before")(with_reader)

    @field_validator("features", mode="before")
    @classmethod
    def by_reader(cls, features: Any, known: ValidationInfo) -> Spec:
        return registry.find(known.data.get("reader")).SPEC.model_validate(features)

    @property
    def encoder(self) -> EncoderSpec | None:
        return self.features.encoder_spec()

    @property
    def spans_only(self) -> bool:
        """Whether its training data knows no yes or no."""
        return bool(self._layouts) and self._layouts <= {"quac", "squad1", "squad2"}

    @property
    def hears_unknown_as(self) -> str | None:
        """The word for that answer in its history, where that is not the data's own."""
        return CANNOTANSWER if self._layouts == {"quac"} else self.unknown_word

    @property
    def _layouts(self) -> set[Layout | None]:
        return {source.layout for source in self.sources.get("train", ())}

    @property
    def seen(self) -> set[str]:
        """Earlier formats have no signatures, but only the fingerprints of whole data sets."""
        return set(self.signatures or self.data.get("train", []))

    def trained_on(self, dataset: Dataset) -> int:
        """How many of its conversations."""
        if dataset.fingerprint() in (known := self.seen):
            return len(dataset.with_turns())
        return sum(each.signature() in known for each in dataset.with_turns())


class Snapshot(NamedTuple):
    """The part of a run that a trained model is."""

    step: int
    weights: Weights
    unknown_threshold: float
    scores: Mapping[str, Mapping[str, float]]  # By split.


def require_agreement(config: Config, manifest: Manifest, origin: object) -> None:
    """Else an edited config could build another model, or fetch an encoder of its choice."""
    stated = config.model.reader, bool(config.model.encoder)
    if stated != (manifest.reader, bool(manifest.encoder)):
        raise UserError(
            f"{origin}: config.yaml has another model.reader or model.encoder than the model was "
            "trained with. Undo the change."
        )


def format_of(stored: Any, latest: int, origin: object) -> int:
    """The format that a stored header names, unless it is one that this release doesn't know."""
    found = stored.get("format", latest) if isinstance(stored, dict) else latest
    if found not in range(1, latest + 1):
        raise UserError(
            f"{origin} has format {found!r}, and this release reads formats up to {latest}. "
            "Upgrade grmr-jax."
        )
    return found
