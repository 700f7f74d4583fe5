"""Paths as Orbax needs them."""

import glob
import os
from collections.abc import Iterator
from typing import Self

from etils import epath
from etils.epath import gpath

from grmr_jax.errors import UserError
from grmr_jax.locations import AnyPath, absolute, is_url

_DiskPath: type = gpath.WindowsGPath if os.name == "nt" else gpath.PosixGPath


class LiteralPath(_DiskPath):
    """Orbax finds its files with `glob`, where etils takes the folder's name for a pattern."""

    def glob(self, pattern: str) -> Iterator[Self]:
        return (self / each for each in glob.glob(pattern, root_dir=self))  # noqa: PTH207


def for_orbax(path: AnyPath) -> epath.Path:
    if is_url(path):
        return epath.Path(path)
    literal = LiteralPath(absolute(path))
    if is_url(literal):  # As for /gs/runs.
        raise UserError(f"Orbax would take {path} for {literal}. Reach it through a link.")
    return literal
