"""Which rules from outside the package a stored model may import. Importing one runs its code."""

from pathlib import Path

from grmr_jax import cache
from grmr_jax.errors import UserError
from grmr_jax.files import cache_root, write_text
from grmr_jax.memory.rules import RULES
from grmr_jax.runs.bundle import Bundle
from grmr_jax.runs.folder import RunFolder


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


def _note(rule: str, folder: RunFolder) -> Path:
    return cache_root() / "rules" / cache.digest([rule, str(folder.path.resolve())])
