"""The `features` section of the config."""

from grmr_jax.settings import Settings


class FeatureConfig(Settings):
    spacy: str = "en_core_web_sm"  # A pipeline's name or folder, or blank:LANGUAGE.
    vectors: str = "glove.840B.300d.zip"  # A GloVe file, a spaCy pipeline, or random:WIDTH.
