"""The model that `train.base` names, which the first run that needs it trains into the cache."""

import logging
from collections.abc import Callable
from pathlib import Path

import jax
from filelock import FileLock

from grmr_jax import cache
from grmr_jax.errors import UserError
from grmr_jax.files import cache_root
from grmr_jax.runs import reader_types
from grmr_jax.runs.config import Config, load_config
from grmr_jax.runs.folder import RunFolder, deciding_settings
from grmr_jax.runs.splits import open_run_splits

log = logging.getLogger(__name__)

_SHARED = "data.train", "model.encoder", "model.precision"


def with_base(config: Config, folder: RunFolder, train: Callable[[Config, Path], object]) -> Config:
    """The config, with its trained base as `train.init_from`."""
    if not config.train.base or config.train.init_from:
        return config
    folder.check(config)
    if folder.has_checkpoint():  # It goes on, whatever has become of the cache.
        return config.updated({"train.init_from": folder.read()[0].train.init_from})
    if jax.process_count() > 1:
        raise UserError(
            f"train.base is for a single host. Train {config.train.base} first, and name its run "
            "with --set train.init_from=RUN."
        )
    shared = {key: config.flat()[key] for key in _SHARED} | {"data.dev": None, "data.test": None}
    base = load_config(config.train.base, shared)
    if base.train.base or base.train.init_from:
        raise UserError(f"train.base: {config.train.base} must not start from another model.")
    parts = open_run_splits(base, reader_types.to_train(base))["train"].parts
    content = [each.dataset.fingerprint() for each in parts], parts[0].spec.model_dump(mode="json")
    place = cache_root() / "bases" / cache.digest([deciding_settings(base), content])[:24]
    place.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(place.with_suffix(".lock")):  # The other runs of a sweep wait for the first.
        if not RunFolder(place).result():
            log.info(
                "First training %s, which later runs will find in %s.", config.train.base, place
            )
            train(base, place)
    return config.updated({"train.init_from": str(place)})
