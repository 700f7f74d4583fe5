"""What a stored model may not name by itself, since loading it would run code."""

import re
from pathlib import Path

from grmr_jax import cache
from grmr_jax.errors import UserError
from grmr_jax.files import cache_root, write_text
from grmr_jax.memory.rules import RULES
from grmr_jax.runs.bundle import Bundle
from grmr_jax.runs.config import Config
from grmr_jax.runs.folder import RunFolder
from grmr_jax.text import pipelines


def remember_rule(rule: str | None, folder: RunFolder) -> None:
    """Note that the user has named this rule for this run, which then opens without a word."""
    if rule and rule not in RULES:
        write_text(_note(rule, folder), rule)


def require_named(rule: str | None, store: RunFolder | Bundle) -> None:
    if not rule or rule in RULES or (isinstance(store, RunFolder) and _note(rule, store).exists()):
        return
    raise UserError(
        f"{store.path} needs the memory rule {rule!r}, which is Python code from outside grmr-jax. "
        "If you trust it, name it: with --set model.memory=RULE, or in Python with "
        "grmr_jax.load(path, {'model.memory': RULE})."
    )


def require_outside_pipeline(config: Config, store: RunFolder | Bundle) -> None:
    """A model may not bring a spaCy pipeline with it. A run names one by its absolute path."""
    name = config.features.spacy
    if config.model.reader != "grmr" or re.fullmatch(rf"{pipelines.BLANK}\w+", name):
        return
    is_relative = not (name.isidentifier() or Path(name).is_absolute())
    found = pipelines.find(name)
    if is_relative or (found and _may_have_come_with(found, Path(store.path))):
        raise UserError(
            f"{store.path} names the spaCy pipeline {name!r}, which may be code of its own. If "
            "you trust it, name it yourself: --set features.spacy=FOLDER"
        )


def _may_have_come_with(pipeline: Path, model: Path) -> bool:
    """A path through /proc/self/cwd is a relative one in disguise."""
    is_disguised = any(each.resolve().is_relative_to("/proc") for each in pipeline.parents)
    return is_disguised or pipeline.resolve().is_relative_to(model.resolve())


def _note(rule: str, folder: RunFolder) -> Path:
    return cache_root() / "rules" / cache.digest([rule, str(folder.path.resolve())])
