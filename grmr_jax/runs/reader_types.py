"""The reader that a config names, made ready for a new run or for a trained model."""

from grmr_jax.data.conversations import Dataset
from grmr_jax.locations import AnyPath
from grmr_jax.memory.rules import find_rule
from grmr_jax.readers import registry
from grmr_jax.readers.contract import ReaderType
from grmr_jax.runs.config import Config
from grmr_jax.runs.manifest import Manifest
from grmr_jax.text import encoders, pieces


def to_train(
    config: Config, encoder: encoders.Encoder | None = None, unknown_word: str | None = None
) -> ReaderType:
    """The encoder is fetched unless it is given."""
    model = config.model
    if model.rule:
        find_rule(*model.rule)
    if model.encoder and not encoder:
        encoder = encoders.fetch(model.encoder)
    return registry.find(model.reader)(model, config.features, encoder, unknown_word)


def of_trained(config: Config, manifest: Manifest, folder: AnyPath) -> ReaderType:
    """A trained model has all that it needs of its encoder in its own folder."""
    spec = manifest.encoder
    encoder = encoders.Encoder(spec, pieces.PieceTokenizer.stored(folder)) if spec else None
    return to_train(config, encoder, manifest.hears_unknown_as)


def encoder_files(reader_type: ReaderType) -> dict[str, str]:
    """What `of_trained` must find in that folder: texts, by their file's name."""
    return {pieces.FILE: reader_type.encoder.tokenizer.to_json()} if reader_type.encoder else {}


def check_passages(reader_type: ReaderType, dataset: Dataset, origin: str) -> None:
    for each in dataset.with_turns():
        reader_type.check_passage(each.passage, f"{origin}: the passage of {each.id!r}")
