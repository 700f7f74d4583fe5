"""GRMR's part of a bundle: its word vectors, and the name of its spaCy pipeline."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from grmr_jax.markdown import code
from grmr_jax.readers.contract import BundleNotes
from grmr_jax.readers.grmr.config import GrmrConfig
from grmr_jax.text import pipelines, vectors
from grmr_jax.text.config import FeatureConfig

VECTORS = "vectors"


def write(config: GrmrConfig, features: FeatureConfig, folder: Path) -> BundleNotes:
    if not vectors.is_random(features.vectors):
        vectors.copy(features.vectors, folder / VECTORS)
    pipeline, source = pipelines.title(features.spacy), vectors.title(features.vectors)
    return BundleNotes(
        f"GRMR with the memory {code(config.memory)}, on the spaCy pipeline {code(pipeline)}.",
        [f"The word vectors, {code(source)}, and the spaCy pipeline keep their own terms."],
        {"features.vectors": source},
        pipeline,
    )


def read(
    features: FeatureConfig, pipeline: str | None, verified: Callable[[str], Path]
) -> dict[str, Any]:
    settings = {}
    if not vectors.is_random(features.vectors):
        files = [verified(f"{VECTORS}/{name}") for name in vectors.FILES]
        settings["features.vectors"] = str(files[0].parent.absolute())
    named = Path(features.spacy)
    if pipeline and named.is_absolute() and not named.exists():
        settings["features.spacy"] = pipeline.partition(" ")[0]  # As an installed package.
    return settings
