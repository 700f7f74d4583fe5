"""The reader that a config names."""

from grmr_jax.locations import AnyPath
from grmr_jax.readers.bert.recipe import BertRecipe
from grmr_jax.readers.grmr.recipe import GrmrRecipe
from grmr_jax.readers.recipe import Recipe
from grmr_jax.runs.config import Config
from grmr_jax.runs.manifest import Manifest
from grmr_jax.text import encoders
from grmr_jax.text.pieces import PieceTokenizer


def recipe_to_train(
    config: Config, encoder: encoders.Encoder | None = None, unknown: str | None = None
) -> Recipe:
    """The encoder is fetched unless it is given."""
    model = config.model
    if model.reader == "bert":
        return BertRecipe(model, encoder, unknown) if encoder else BertRecipe.from_encoder(model)
    if model.encoder and not encoder:
        encoder = encoders.fetch(model.encoder)
    return GrmrRecipe(model, config.features, encoder)


def recipe_of_run(config: Config, manifest: Manifest, folder: AnyPath) -> Recipe:
    """A trained model has all that it needs of its encoder in its own folder."""
    spec = manifest.encoder
    encoder = encoders.Encoder(spec, PieceTokenizer.stored(folder)) if spec else None
    return recipe_to_train(config, encoder, manifest.hears_unknown_as)
