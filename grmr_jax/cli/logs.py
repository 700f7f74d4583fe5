"""What a command shows on standard error."""

import logging
import re
import sys
import warnings
from typing import Any

from grmr_jax.cli.display import printable

_DAMAGED_PROGRAM = re.compile(r"Error reading persistent compilation cache entry for '(\w+)'")


class _Printable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def _show_warning(message: Warning | str, *details: Any) -> None:
    """JAX compiles a program whose cached copy is damaged, but would never replace that copy."""
    if damaged := _DAMAGED_PROGRAM.match(str(message)):
        from grmr_jax.files import compiled_programs

        for file in compiled_programs().glob(f"{damaged[1]}-*"):
            file.unlink(missing_ok=True)
    sys.stderr.write(printable(warnings.formatwarning(message, *details[:3])))


def configure_logs() -> None:
    (handler := logging.StreamHandler()).setFormatter(_Printable())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("grmr_jax").setLevel(logging.INFO)
    warnings.showwarning = _show_warning  # type: ignore[assignment]
