"""The rules that `model.memory` can name: those that ship, and any other by its import path."""

import ast
import inspect
import pkgutil
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from grmr_jax import cache
from grmr_jax.errors import UserError
from grmr_jax.memory.compiled import compiled_form
from grmr_jax.memory.delta import Delta
from grmr_jax.memory.flow import Flow
from grmr_jax.memory.gated import GatedMemory
from grmr_jax.memory.rule import MemoryRule
from grmr_jax.memory.slots import Slots
from grmr_jax.memory.trail import Trail

RULES: dict[str, tuple[type[MemoryRule], dict[str, Any]]] = {
    "gated": (GatedMemory, {}),
    # The rows of the paper's Table 2, in its order.
    "no_question_memory": (GatedMemory, {"question": "off"}),
    "no_passage_gate": (GatedMemory, {"passage": "ungated"}),
    "no_passage_memory": (GatedMemory, {"passage": "off"}),
    "none": (GatedMemory, {"passage": "off", "question": "off"}),
    "flow": (Flow, {}),
    "slots": (Slots, {}),
    "delta": (Delta, {}),
    "trail": (Trail, {}),
}
# By a Python program, which may not be able to import them.
_GIVEN: dict[str, type[MemoryRule]] = {}


def name_of(rule: type) -> str:
    """The name by which a config knows a rule's class from now on."""
    if not issubclass(rule, MemoryRule):
        raise UserError(f"model.memory: {rule} is no subclass of grmr_jax.memory.MemoryRule.")
    if shipped := [name for name, entry in RULES.items() if entry == (rule, {})]:
        return shipped[0]
    _GIVEN[name := f"{rule.__module__}:{rule.__qualname__}"] = rule
    return name


def find_rule(name: str, settings: Mapping[str, Any]) -> Callable[..., MemoryRule]:
    """What makes the rule from a width and `rngs`."""
    rule, fixed = RULES.get(name) or (_imported(name), {})
    return partial(rule, **fixed, **_checked(settings, rule, name, fixed))


def rule_fingerprint(name: str | None) -> str | None:
    """That of the module with a user's rule, but for its comments and layout."""
    if name is None or name in RULES:
        return None
    rule = _imported(name)
    # A notebook has no source file, and a script's holds much else that may change.
    if rule.__module__ != "__main__" and "<locals>" not in rule.__qualname__:
        with suppress(OSError, TypeError, KeyError):
            source = inspect.getsource(sys.modules[rule.__module__])
            return cache.digest(ast.unparse(ast.parse(source)))
    return cache.digest(compiled_form(rule))


def _imported(name: str) -> type[MemoryRule]:
    if name in _GIVEN:
        return _GIVEN[name]
    if not {".", ":"} & set(name):
        raise UserError(
            f"model.memory: there is no rule {name!r}. Choose from {', '.join(RULES)}, "
            "or name your own as module:Class."
        )
    sys.path.append("")  # The working directory, which `python -m grmr_jax` would search too.
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise UserError(
            f"model.memory: cannot import {name!r}: {error}. Write module:Class, for a module "
            "that is installed, on PYTHONPATH or in the working directory."
        ) from error
    finally:
        sys.path.pop()
    if not (isinstance(found, type) and issubclass(found, MemoryRule)):
        raise UserError(f"model.memory: {name} is no subclass of grmr_jax.memory.MemoryRule.")
    return found


def _checked(
    settings: Mapping[str, Any], rule: type[MemoryRule], name: str, fixed: Mapping[str, Any]
) -> dict[str, Any]:
    """A rule's settings are the parameters of its `__init__` after the width, by their types."""
    signature = inspect.signature(rule.__init__)
    if "rngs" not in signature.parameters:
        raise UserError(f"model.memory: {name} needs the method __init__(self, width, *, rngs).")
    parameters = list(signature.parameters.values())[2:]
    named = [each for each in parameters if each.kind is not each.VAR_KEYWORD]
    known = {each.name: each for each in named if each.name not in ("rngs", *fixed)}
    if named == parameters and (unknown := sorted(settings.keys() - known.keys())):
        raise UserError(
            f"model.memory_settings: {name} has no setting {unknown[0]!r}. "
            f"Its settings are: {', '.join(known) or 'none'}."
        )
    types, checked = get_type_hints(rule.__init__, include_extras=True), dict(settings)
    for key, parameter in known.items():
        if key in settings:
            try:
                checked[key] = TypeAdapter(types.get(key, Any)).validate_python(settings[key])
            except ValidationError as error:
                cause = error.errors()[0]["msg"]
                raise UserError(
                    f"model.memory_settings.{key} is {settings[key]!r}: {cause}."
                ) from error
        elif parameter.default is parameter.empty:
            raise UserError(f"{name} needs a setting: --set model.memory_settings.{key}=VALUE")
    return checked
