"""What a stored model may not name by itself, since loading it would run code."""

import os
import re
from pathlib import Path

from grmr_jax import cache
from grmr_jax.errors import UserError
from grmr_jax.files import cache_root, write_text
from grmr_jax.locations import absolute
from grmr_jax.memory.rules import RULES
from grmr_jax.runs.bundle import Bundle
from grmr_jax.runs.config import Config
from grmr_jax.runs.folder import RunFolder
from grmr_jax.text import pipelines


def remember_named(config: Config, folder: RunFolder) -> None:
    """Note the outside code that the user has named for a run, which then opens without a word."""
    if config.rule and config.rule not in RULES:
        write_text(_note(config.rule, folder), config.rule)
    if pipelines.is_custom_folder(pipeline := config.features.spacy):
        write_text(_note(pipeline, folder), pipeline)


def require_named(rule: str | None, store: RunFolder | Bundle) -> None:
    if not rule or rule in RULES or _was_named(rule, store):
        return
    raise UserError(
        f"{store.path} needs the memory rule {rule!r}, which is Python code from outside grmr-jax. "
        "If you trust it, name it: with --set model.memory=RULE, or in Python with "
        "grmr_jax.load(path, {'model.memory': RULE})."
    )


def require_outside_pipeline(config: Config, store: RunFolder | Bundle) -> None:
    """A model may not bring a spaCy pipeline with it. A run names one by its absolute path.

    A folder elsewhere may still have come from the same archive, so it must be harmless.
    """
    name = config.features.spacy
    if config.model.reader != "grmr" or re.fullmatch(rf"{pipelines.BLANK}\w+", name):
        return
    is_relative = not (name.isidentifier() or Path(name).is_absolute())
    found = pipelines.find(name)
    if (
        is_relative
        or (found and _may_have_come_with(found, Path(store.path)))
        or (not _was_named(name, store) and pipelines.is_custom_folder(name))
    ):
        raise UserError(
            f"{store.path} names the spaCy pipeline {name!r}, which may be code of its own. If "
            "you trust it, name it yourself: --set features.spacy=FOLDER"
        )


def _may_have_come_with(pipeline: Path, model: Path) -> bool:
    """A path through /proc/self/cwd is a relative one in disguise."""
    is_disguised = any(each.resolve().is_relative_to("/proc") for each in pipeline.parents)
    return is_disguised or pipeline.resolve().is_relative_to(model.resolve())


def _was_named(code: str, store: RunFolder | Bundle) -> bool:
    return isinstance(store, RunFolder) and _note(code, store).exists()


def _note(code: str, folder: RunFolder) -> Path:
    return cache_root() / "rules" / cache.digest([code, os.path.normpath(absolute(folder.path))])
