"""From what a user names as a MODEL to the place where it is stored."""

import os
from importlib.resources import files
from pathlib import Path

from grmr_jax import hub
from grmr_jax.errors import UserError
from grmr_jax.locations import Name, locate
from grmr_jax.runs import bundle, squad_model
from grmr_jax.runs.bundle import Bundle
from grmr_jax.runs.config import READY, is_named_model
from grmr_jax.runs.folder import RunFolder
from grmr_jax.runs.squad_model import SquadModel

Store = RunFolder | Bundle | SquadModel


def find_model(location: Name) -> Store:
    name = os.fspath(location)
    if not is_named_model(location):
        path = locate(location)
    else:
        path = Path(str(files("grmr_jax") / READY)) if name == READY else _from_the_hub(name)
    if (path / bundle.HEADER).is_file():
        return Bundle(path)
    if isinstance(path, Path) and (path / squad_model.CONFIG).is_file():
        return folder if (folder := RunFolder(path)).holds_run() else SquadModel(name, path)
    return RunFolder(location)


def _from_the_hub(name: str) -> Path:
    """A bundle with all its files, or another model with no more than its config."""
    try:
        folder = hub.download(name, [bundle.HEADER, squad_model.CONFIG])
        if (folder / bundle.HEADER).is_file():
            return hub.download(hub.pinned(name, folder), list(bundle.listed_files(folder)))
    except hub.Unavailable as error:
        raise UserError(
            f"{name} is no folder, and the Hugging Face Hub did not supply it ({error}). "
            "Check the name and the network."
        ) from error
    if not (folder / squad_model.CONFIG).is_file():
        raise UserError(f"{name} on the Hugging Face Hub is no bundle and no SQuAD model.")
    return folder
