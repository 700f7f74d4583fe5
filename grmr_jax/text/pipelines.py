"""Finding and loading spaCy pipelines."""

import configparser
import glob
import importlib.util
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from grmr_jax import cache
from grmr_jax.errors import UserError
from grmr_jax.files import read_json
from grmr_jax.locations import local_folder, on_disk

if TYPE_CHECKING:
    from spacy.language import Language

BLANK = "blank:"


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


def is_harmless(name: str, model: Path | None) -> bool:
    """Whether a stored `model` may load this pipeline without asking.

    An installed one is the user's own choice. A folder must be named by its real path, lie outside
    the model, and call for no code but spaCy's.
    """
    if re.fullmatch(rf"{BLANK}\w+", name) or (name.isidentifier() and not local_folder(name)):
        return True
    if (folder := on_disk(name)) != Path(os.path.realpath(folder)):
        return False
    if model and folder.is_relative_to(model.resolve()):
        return False
    found = find(name)
    return not (found and importlib.util.find_spec("spacy")) or _is_spacys_own(found)


def _is_spacys_own(folder: Path) -> bool:
    """Callbacks and sourced components are not, since they open further pipelines."""
    import spacy

    def is_own(setting: object, key: str = "") -> bool:
        if key in ("source", "@callbacks"):
            return False
        if key == "factory" or key.startswith("@"):
            function = spacy.registry.get(
                "factories" if key == "factory" else key[1:], str(setting)
            )
            # `Language.component` wraps anyone's function in a factory of spaCy's.
            is_wrapper = key == "factory" and function.__module__ == "spacy.language"
            return not is_wrapper and function.__module__.split(".")[0] in ("spacy", "spacy_legacy")
        if isinstance(setting, dict):
            return all(is_own(value, name) for name, value in setting.items())
        return not isinstance(setting, list) or all(map(is_own, setting))

    try:
        config = spacy.util.load_config(folder / "config.cfg", interpolate=True)
        return is_own([config.get("nlp"), config.get("components")])
    except (configparser.Error, ValueError):  # An unknown function too.
        return False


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
