"""What a command shows on standard error."""

import logging
import re
import sys
import warnings
from typing import Any

import absl.logging

from grmr_jax.cli.display import printable
from grmr_jax.files import compiled_programs

_DAMAGED_PROGRAM = re.compile(r"Error reading persistent compilation cache entry for '(\w+)'")


class _Printable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def _show_warning(message: Warning | str, *details: Any) -> None:
    """JAX compiles a program whose cached copy is damaged, but would never replace that copy."""
    if damaged := _DAMAGED_PROGRAM.match(str(message)):
        for file in compiled_programs().glob(f"{damaged[1]}-*"):
            file.unlink(missing_ok=True)
    else:
        sys.stderr.write(printable(warnings.formatwarning(message, *details[:3])))


def configure_logs() -> None:
    (handler := logging.StreamHandler()).setFormatter(_Printable())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("grmr_jax").setLevel(logging.INFO)
    warnings.showwarning = _show_warning  # type: ignore[assignment]

    # After a failed save or load, each task that Orbax abandons prints a traceback. Hundreds of
    # them would bury the one message that names the cause.
    def unless_abandoned(error: Any) -> None:
        if str(error.exc_value) != "Event loop is closed":
            sys.__unraisablehook__(error)

    sys.unraisablehook = unless_abandoned
    absl.logging.get_absl_logger().addFilter(lambda record: record.levelno != logging.ERROR)
    warnings.filterwarnings("ignore", "coroutine 'PyTreeHandler.*' was never awaited")
