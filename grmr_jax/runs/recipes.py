"""The reader that a config names."""

from grmr_jax.data.quac import CANNOTANSWER
from grmr_jax.files import AnyPath
from grmr_jax.readers.bert.config import EncoderSpec
from grmr_jax.readers.bert.recipe import BertRecipe
from grmr_jax.readers.grmr.recipe import GrmrRecipe
from grmr_jax.readers.recipe import Recipe
from grmr_jax.runs.config import Config
from grmr_jax.runs.manifest import Manifest


def recipe_to_train(config: Config) -> Recipe:
    if config.model.reader == "bert":
        return BertRecipe.from_encoder(config.model)
    return GrmrRecipe(config.model, config.features)


def recipe_of_run(config: Config, manifest: Manifest, folder: AnyPath) -> Recipe:
    """A trained BERT reader needs nothing but its own folder."""
    if config.model.reader == "bert":
        assert isinstance(manifest.features, EncoderSpec)
        unknown = CANNOTANSWER if manifest.quac_only else None
        return BertRecipe(config.model, manifest.features, folder, unknown)
    return GrmrRecipe(config.model, config.features)
