"""`--set KEY=VALUE`, as a user types it."""

import logging
import os
import re
from collections.abc import Iterable
from typing import Any

from grmr_jax.errors import UserError
from grmr_jax.runs.plain_yaml import parse_yaml

log = logging.getLogger(__name__)

_NAMES = "data.", "features.", "model.encoder", "train.init_from"


def parse_overrides(overrides: Iterable[str]) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    for override in overrides:
        key, equals, value = override.partition("=")
        if not equals:
            raise UserError(f"--set {override}: write KEY=VALUE, as in train.epochs=3.")
        if (key := key.strip()).startswith("data.") and key in changes:
            log.warning("Only the last --set %s counts. Give several files as [A, B].", key)
        changes[key] = _value(key, value, f"--set {override}")
    return changes


def _value(key: str, text: str, origin: str) -> Any:
    """A name is taken as it is typed, though YAML would see a comment, a number or a date in it."""
    is_name = key.startswith(_NAMES)
    if is_name and os.path.exists(text) and text != "null":  # noqa: PTH110  It never raises.
        return text
    if text.strip() in ("", "null", "~"):
        return None
    if text.lstrip().startswith(("[", '"', "'")):
        return parse_yaml(text, origin, as_text=is_name)
    is_plain = re.fullmatch(r"\s*([\w.+-]+|\{.*\})\s*", text, re.DOTALL)
    return parse_yaml(text, origin) if is_plain and not is_name else text.strip()
