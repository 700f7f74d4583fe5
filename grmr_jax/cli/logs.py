"""What a command shows on standard error."""

import logging
import sys
import warnings
from typing import Any

import absl.logging


def configure_logs() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("grmr_jax").setLevel(logging.INFO)

    # After a failed save or load, each task that Orbax abandons prints a traceback. Hundreds of
    # them would bury the one message that names the cause.
    def unless_abandoned(error: Any) -> None:
        if str(error.exc_value) != "Event loop is closed":
            sys.__unraisablehook__(error)

    sys.unraisablehook = unless_abandoned
    absl.logging.get_absl_logger().addFilter(lambda record: record.levelno != logging.ERROR)
    warnings.filterwarnings("ignore", "coroutine 'PyTreeHandler.*' was never awaited")
