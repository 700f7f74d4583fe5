"""The `features` section of the config."""

from grmr_jax.settings import Section


class FeatureConfig(Section):
    """GRMR's features. The BERT reader uses none."""

    spacy: str = "en_core_web_sm"
    """A spaCy pipeline's name or folder. `blank:en` has lemmas and no tags."""
    vectors: str = "glove.840B.300d.zip"
    """A file of vectors, a spaCy pipeline that has them, a bundle's, or `random:WIDTH`."""
