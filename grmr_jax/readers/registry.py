"""The readers that `model.reader` can name."""

from importlib import import_module

from grmr_jax.errors import UserError
from grmr_jax.readers.contract import ReaderType

SHIPPED = "grmr", "bert", "scan"  # The first is the default.
_TYPES: dict[str, type[ReaderType]] = {}


def register[Registered: type[ReaderType]](reader_type: Registered) -> Registered:
    """A decorator. The reader's name is the default of `reader` in its config."""
    _TYPES[reader_type.CONFIG.model_fields["reader"].default] = reader_type
    return reader_type


def names() -> list[str]:
    return list(dict.fromkeys([*SHIPPED, *_TYPES]))


def find(name: object) -> type[ReaderType]:
    if name not in names():
        raise UserError(f"model.reader is {name!r}. Choose from {', '.join(names())}.")
    if name in SHIPPED:
        import_module(f"grmr_jax.readers.{name}.reader_type")
    return _TYPES[str(name)]
