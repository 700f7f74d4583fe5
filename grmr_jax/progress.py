"""Progress bars, on standard error. They show when the package logs at the level INFO."""

import logging
import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any] | None, title: str, unit: str, **options: Any) -> tqdm:
    """Short jobs show no bar, and a log file gets a line only now and then."""
    options["disable"] = not logging.getLogger("grmr_jax").isEnabledFor(logging.INFO)
    interval = 0.2 if sys.stderr.isatty() else 30
    options = {"delay": max(interval, 1), "mininterval": interval, "miniters": 1, **options}
    return tqdm(items, title, unit=f" {unit}", **options)
