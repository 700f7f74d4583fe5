"""Writing an array that is too large to hold in memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np


@contextmanager
def appending(path: Path) -> Iterator[Callable[[np.ndarray], None]]:
    """A function that adds rows to a .npy file. All must have the type and width of the first."""
    header: dict = {}
    with path.open("wb") as file:

        def append(rows: np.ndarray) -> None:
            if not header:  # NumPy leaves room in a header for the first axis to grow.
                header.update(np.lib.format.header_data_from_array_1_0(rows[:0]))
                np.lib.format.write_array_header_1_0(file, header)
            header["shape"] = (header["shape"][0] + len(rows), *rows.shape[1:])
            file.write(rows.tobytes())

        yield append
        if header:
            file.seek(0)
            np.lib.format.write_array_header_1_0(file, header)
