"""What a model takes from its data, beside what its config says."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from grmr_jax.data.conversations import Layout
from grmr_jax.errors import UserError
from grmr_jax.layers.blueprint import Weights
from grmr_jax.readers.grmr.config import FeatureSpec
from grmr_jax.settings import Settings
from grmr_jax.text.encoders import EncoderSpec


class Source(Settings):
    name: str  # Without its folder, since a bundle may be published.
    layout: Layout | None = None
    conversations: int | None = None


class Manifest(Settings):
    data: dict[str, list[str]]  # The fingerprints of each split's data sets.
    features: FeatureSpec | EncoderSpec
    max_answer_tokens: int
    dialog_acts: bool
    sources: dict[str, list[Source]] = {}  # By split. "earlier" is what `parent` was trained on.
    rule: str | None = None  # The fingerprint of its code, for a user's own memory rule.
    parent: str | None = None  # The fingerprint of the weights that training started from.
    untuned_threshold: float = 0.0  # For want of dev data: the parent's, if there is one.

    @property
    def encoder(self) -> EncoderSpec | None:
        return self.features if isinstance(self.features, EncoderSpec) else self.features.encoder

    @property
    def quac_only(self) -> bool:
        """Such a model knows no yes or no, and knows "unknown" as CANNOTANSWER."""
        return {source.layout for source in self.sources.get("train", ())} == {"quac"}


class Snapshot(NamedTuple):
    """The part of a run that a trained model is."""

    step: int
    weights: Weights
    unknown_threshold: float
    scores: Mapping[str, Mapping[str, float]]  # By split.


def format_of(stored: Any, latest: int, origin: object) -> int:
    """The format that a stored header names, unless it is one that this release doesn't know."""
    found = stored.get("format", latest) if isinstance(stored, dict) else latest
    if found not in range(1, latest + 1):
        raise UserError(
            f"{origin} has format {found!r}, and this release reads formats up to {latest}. "
            "Upgrade grmr-jax."
        )
    return found
