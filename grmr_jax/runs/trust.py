"""What a stored model may not name by itself, since loading it could run a stranger's code."""

import os
from collections.abc import Container
from pathlib import Path

from grmr_jax import cache
from grmr_jax.errors import UserError
from grmr_jax.files import cache_root, write_text
from grmr_jax.locations import absolute
from grmr_jax.memory.rules import RULES
from grmr_jax.runs.config import Config
from grmr_jax.runs.folder import RunFolder
from grmr_jax.runs.stores import Store
from grmr_jax.text import pipelines


def outside_code(config: Config, model: Path | None = None) -> dict[str, str]:
    """The settings that the user must name themselves, for the `model` that has this config."""
    found = {}
    if config.rule and config.rule not in RULES:
        found["model.memory"] = config.rule
    if config.model.USES_FEATURES and not pipelines.is_harmless(config.features.spacy, model):
        found["features.spacy"] = config.features.spacy
    return found


def remember_named(config: Config, folder: RunFolder) -> None:
    """A run opens unasked for the user who named its code in training."""
    for name in outside_code(config.with_absolute_paths()).values():
        write_text(_note(name, folder), name)


def require_trusted(config: Config, store: Store, named: Container[str]) -> None:
    for key, name in outside_code(config, Path(store.path)).items():
        if key in named or (isinstance(store, RunFolder) and _note(name, store).exists()):
            continue
        raise UserError(
            f"{store.path} has {key}={name}, which may be code of its own. If you trust it, name "
            f"it yourself: with --set {key}=..., or in Python with "
            f"grmr_jax.load(path, {{{key!r}: ...}})."
        )


def _note(code: str, folder: RunFolder) -> Path:
    return cache_root() / "rules" / cache.digest([code, os.path.normpath(absolute(folder.path))])
