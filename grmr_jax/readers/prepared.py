"""The conversations in a folder that `grmr prepare` made."""

from pathlib import Path

from grmr_jax import cache
from grmr_jax.data.conversations import Dataset
from grmr_jax.errors import UserError

FORMAT = 1
CONVERSATIONS = "conversations.json"


def keep(dataset: Dataset) -> Path:
    """A folder with nothing but the conversations."""
    return cache.cached(
        "conversations", (FORMAT, dataset.fingerprint()), lambda new: write(new, dataset)
    )


def write(folder: Path, dataset: Dataset) -> None:
    (folder / CONVERSATIONS).write_bytes(dataset.to_json())


def read(folder: Path) -> Dataset:
    if not (cache.is_whole(folder) and (folder / CONVERSATIONS).exists()):
        raise UserError(
            f"{folder} is a folder, but holds no whole features. "
            "Name a data file, or a folder that `grmr prepare` printed."
        )
    return Dataset.from_json((folder / CONVERSATIONS).read_bytes())
