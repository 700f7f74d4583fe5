"""What a class computes, told from its bytecode, for a rule that has no source file of its own."""

import dis
import inspect
from types import CodeType
from typing import Any


def compiled_form(rule: type) -> Any:
    """Its methods, with the functions, classes and constants of its own module that they use."""
    seen = set()

    def form(value: Any) -> Any:
        if isinstance(value, CodeType):
            return [value.co_code.hex(), value.co_names, form(value.co_consts)]
        if isinstance(value, tuple | list):
            return list(map(form, value))
        if isinstance(value, dict):
            return [[str(key), form(each)] for key, each in value.items()]
        if isinstance(value, int | float | str | None):
            return value
        value = inspect.unwrap(getattr(value, "fget", value))  # As for jit, and a property.
        if getattr(value, "__module__", None) != rule.__module__ or id(value) in seen:
            return None
        seen.add(id(value))
        if inspect.isclass(value):
            own = {
                k: v
                for k, v in vars(value).items()
                if k in ("__init__", "__call__") or k[:2] != "__"
            }
            return form([value.__bases__, own])
        if not inspect.isfunction(value):
            return None
        outer = [cell.cell_contents for cell in value.__closure__ or ()]
        used = [value.__globals__.get(name) for name in _names(value.__code__)]
        return form([value.__code__, value.__defaults__, value.__kwdefaults__, outer, used])

    return form(rule)


def _names(code: CodeType) -> list[str]:
    """The global names that it reads, in its inner functions too."""
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    own = [each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"]
    return [*own, *(name for each in inner for name in _names(each))]
