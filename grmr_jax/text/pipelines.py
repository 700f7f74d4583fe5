"""Finding and loading spaCy pipelines."""

import configparser
import glob
import importlib.util
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from grmr_jax import cache
from grmr_jax.errors import UserError
from grmr_jax.files import read_json
from grmr_jax.locations import on_disk

if TYPE_CHECKING:
    from spacy.language import Language

BLANK = "blank:"

# Other registries and components can open further pipelines, or a plug-in's pickled weights.
_PLAIN_REGISTRIES = "@architectures", "@scorers", "@tokenizers", "@vectors"
_PLAIN_COMPONENTS = (
    *("tok2vec", "tagger", "morphologizer", "parser", "senter", "sentencizer", "ner"),
    *("attribute_ruler", "entity_ruler", "lemmatizer", "trainable_lemmatizer"),
)


def find(name: str) -> Path | None:
    """The folder of a pipeline, from its package name or its path, without importing spaCy."""
    folders = [on_disk(name)]
    if name.isidentifier() and (package := importlib.util.find_spec(name)):
        folders += map(Path, package.submodule_search_locations or ())
    for folder in filter(os.path.isdir, folders):  # Path's raises for too long a name.
        # A pipeline's package keeps its data one folder down.
        for config in (
            folder / "config.cfg",
            *folder.glob(f"{glob.escape(folder.name)}-*/config.cfg"),
        ):
            if config.is_file():
                return config.parent
    return None


def locate(name: str, key: str) -> Path:
    if folder := find(name):
        return folder
    wanted = name if name.isidentifier() else "en_core_web_sm"
    raise UserError(
        f"{key}: no spaCy pipeline {name!r} is installed, and no folder of that name holds one. "
        f"Get one with: python -m spacy download {wanted}"
    )


def fingerprint(name: str) -> str:
    return name if name.startswith(BLANK) else cache.fingerprint(locate(name, "features.spacy"))


def title(name: str) -> str:
    """A pipeline's package name and version, as its own files give them."""
    if name.startswith(BLANK):
        return name
    meta = read_json(locate(name, "features.spacy") / "meta.json")
    return f"{meta['lang']}_{meta['name']} {meta['version']}"


def is_custom_folder(name: str) -> bool:
    """Whether this is a folder whose pipeline calls for more than spaCy's standard parts."""
    folder = find(name)
    if not folder or not folder.is_relative_to(on_disk(name)):  # A package is the user's choice.
        return False
    if not importlib.util.find_spec("spacy"):  # Then nothing can load it.
        return False
    from spacy.util import load_config

    try:
        config = load_config(folder / "config.cfg", interpolate=True)
    except (configparser.Error, ValueError):
        return True
    return not _is_plain([config.get("nlp"), config.get("components")])


def _is_plain(setting: object, key: str = "") -> bool:
    if key.startswith("@"):
        return key in _PLAIN_REGISTRIES and str(setting).startswith(("spacy.", "spacy-legacy."))
    if key in ("factory", "source"):
        return key == "factory" and setting in _PLAIN_COMPONENTS
    if isinstance(setting, dict):
        return all(_is_plain(value, name) for name, value in setting.items())
    return not isinstance(setting, list) or all(map(_is_plain, setting))


def load(name: str, key: str, exclude: Iterable[str] = ()) -> "Language":
    import spacy  # Hosts that train from a prepared cache don't have it.

    try:
        if not name.startswith(BLANK):
            return spacy.load(locate(name, key), exclude=exclude)
        pipeline = spacy.blank(name.removeprefix(BLANK))
        tables = spacy.registry.lookups.get_all().get(pipeline.lang, {})
        if "lemma_lookup" in tables:  # Without lemmas, words are matched in lower case.
            pipeline.add_pipe("lemmatizer", config={"mode": "lookup"})
        pipeline.initialize()
    except (ImportError, OSError, ValueError) as error:
        raise UserError(f"{key}: spaCy cannot load {name!r}. {error}") from error
    return pipeline
