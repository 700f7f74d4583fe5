"""A run's folder: what it records, and whose it is."""

import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from grmr_jax.data.records import validated
from grmr_jax.errors import UserError
from grmr_jax.files import read_json, write_json, write_text
from grmr_jax.readers.bert.config import EncoderSpec
from grmr_jax.readers.grmr.config import FeatureSpec
from grmr_jax.runs.config import Config, load_config
from grmr_jax.settings import Settings

FORMAT = 1
# These don't make a run another run. Data, features and encoders are compared by content.
_INCIDENTAL = ("data.", "features.", "model.encoder", "train.log_every", "train.save_every")
_LIBRARIES = {"grmr-jax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy", "spacy"}
_LOCK = ".lock"
_OTHER_FEATURES = {
    "grmr": "the spaCy pipeline or the word vectors differ",
    "bert": "model.encoder holds other weights or word pieces",
}


class Manifest(Settings):
    """What a run takes from its data, beside what its config says."""

    format: int = FORMAT
    data: dict[str, list[str]]  # The fingerprints of each split's data sets.
    features: FeatureSpec | EncoderSpec
    max_answer_tokens: int
    dialog_acts: bool


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser()
        self.checkpoints = self.path / "checkpoints"
        self._manifest = self.path / "run.json"
        self._config = self.path / "config.yaml"
        self._result = self.path / "result.json"

    def read(self) -> tuple[Config, Manifest]:
        if not self._manifest.is_file():
            raise UserError(f"{self.path} holds no run. Name a folder that `grmr train` made.")
        stored = read_json(self._manifest)
        if isinstance(stored, dict) and stored.get("format", FORMAT) != FORMAT:
            raise UserError(
                f"{self.path} has format {stored['format']!r}, and this release reads format "
                f"{FORMAT}. Upgrade grmr-jax."
            )
        manifest = validated(Manifest, stored, self._manifest, "the file that `grmr train` wrote")
        return load_config(str(self._config)), manifest

    def check(self, config: Config, manifest: Manifest | None = None) -> None:
        """Refuse a folder that holds anything but this run."""
        if not self._manifest.is_file():
            if self.path.exists() and not self._is_free():
                raise UserError(f"{self.path} is in use and holds no run. Choose a new --workdir.")
            return
        stored_config, stored = self.read()
        before, now = stored_config.flat(), config.flat()
        keys = now if before.keys() == now.keys() else ["model.reader"]
        differences = [
            f"{key} is {before[key]!r} there and {now[key]!r} here"
            for key in keys
            if before[key] != now[key] and not key.startswith(_INCIDENTAL)
        ]
        if manifest is not None:
            splits = dict(config.data)
            changed = [s for s in splits if stored.data.get(s) != manifest.data.get(s)]
            differences += [f"data.{split} holds other conversations" for split in changed]
            if stored.features != manifest.features:
                differences.append(_OTHER_FEATURES[config.model.reader])
        if differences:
            raise UserError(
                f"{self.path} holds a different run: {'; '.join(differences)}. "
                "Choose another --workdir, or repeat that run's command to resume it."
            )

    @contextmanager
    def claim(self, config: Config, manifest: Manifest, files: Mapping[str, str]) -> Iterator[None]:
        """Hold the folder for this run, and record the run if it is new."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.path / _LOCK).acquire(blocking=False)
        except Timeout as error:
            raise UserError(
                f"Another process is training in {self.path}. Wait, or choose a new --workdir."
            ) from error
        with held:
            self.check(config, manifest)
            write_text(self._config, config.with_absolute_paths().to_yaml())
            if not self._manifest.exists():
                write_json(self._manifest, manifest.model_dump(mode="json"))
                write_json(self.path / "versions.json", _versions())
            for name, text in files.items():
                write_text(self.path / name, text)
            yield

    def result(self) -> dict[str, Any] | None:
        """The final scores, which only a finished run has."""
        return read_json(self._result) if self._result.exists() else None

    def finish(self, result: dict[str, Any]) -> None:
        write_json(self._result, result)

    def _is_free(self) -> bool:
        """Empty, or left by a run that died before it had recorded itself."""
        if not self.path.is_dir():
            return False
        names = {entry.name for entry in self.path.iterdir()}
        return names in (set(), {_LOCK}, {_LOCK, self._config.name})


def _versions() -> dict[str, str]:
    installed = {each.name.replace("_", "-"): each.version for each in distributions()}
    return {"python": platform.python_version()} | {
        name: installed[name] for name in sorted(_LIBRARIES & installed.keys())
    }
