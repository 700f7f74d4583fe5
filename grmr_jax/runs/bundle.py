"""A bundle: a folder that holds a trained model, and needs neither its run nor any cache."""

import re
from pathlib import Path

from safetensors import SafetensorError
from safetensors.numpy import load_file

from grmr_jax import cache, limits
from grmr_jax.data.records import validated
from grmr_jax.errors import UserError
from grmr_jax.files import copy, read_json, read_text
from grmr_jax.layers.model_def import Weights
from grmr_jax.layers.trees import forms
from grmr_jax.locations import AnyPath, is_url
from grmr_jax.readers import registry
from grmr_jax.runs.config import Config, stored_config
from grmr_jax.runs.manifest import Manifest, Snapshot, format_of, require_agreement
from grmr_jax.runs.migrations import in_32_bits
from grmr_jax.settings import Settings
from grmr_jax.text import pieces

FORMAT = 3
HEADER, CONFIG, WEIGHTS = "bundle.json", "config.yaml", "model.safetensors"
CARD = "README.md"


class Header(Settings):
    format: int = FORMAT
    step: int
    unknown_threshold: float
    max_answer_tokens: int
    scores: dict[str, dict[str, float]]
    pipeline: str | None  # The name and version of a spaCy pipeline that it needs.
    manifest: Manifest
    lacks_encoder: bool = False  # If so, that is fetched by the name in the config.
    files: dict[str, str] = {}  # The SHA-256 of every other file.


def read_header(folder: AnyPath) -> Header:
    stored = read_json(folder / HEADER, limits.HEADER)
    format_of(stored, FORMAT, folder)
    return validated(Header, stored, folder / HEADER, "the file that `grmr export` wrote")


def listed_files(folder: AnyPath) -> dict[str, str]:
    """Their checksums, by names that are safe to fetch."""
    sums = read_header(folder).files
    for name in sums:
        if not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name):
            raise UserError(f"{folder / HEADER} lists {name!r}, which is no file of a bundle.")
    return sums


class Bundle:
    def __init__(self, path: AnyPath) -> None:
        self.path = _local_copy(path) if is_url(path) else Path(path)
        self.header = read_header(self.path)

    def read(self) -> tuple[Config, Manifest]:
        if not (file := self.path / CONFIG).is_file():
            raise UserError(f"{file} is missing. Copy the bundle again, or export it again.")
        config = stored_config(file)
        require_agreement(config, self.header.manifest, self.path)
        if self.header.manifest.encoder and not self.header.lacks_encoder:
            self._verified(pieces.FILE)
        reader_type = registry.find(config.model.reader)
        found = reader_type.read_bundle(config.features, self.header.pipeline, self._verified)
        return config.updated(found), self.header.manifest

    def snapshot(self, shapes: Weights) -> Snapshot:
        most = sum(each.size * 8 + 1000 for each in shapes.values())
        if (file := self.path / WEIGHTS).is_file() and file.stat().st_size > most:
            raise UserError(
                f"{file} is larger than {CONFIG} calls for. Undo any change to the model's "
                "settings there, or export it again."
            )
        self._verified(WEIGHTS)
        try:
            weights = in_32_bits(load_file(self.path / WEIGHTS))
        except (SafetensorError, TypeError, KeyError, ValueError) as error:
            raise UserError(f"Cannot read {self.path / WEIGHTS}: {error}.") from error
        if misfits := dict(forms(weights).items() ^ forms(shapes).items()):
            raise UserError(
                f"{self.path}: the weight {min(misfits)} doesn't fit {CONFIG}. Undo any change to "
                "the model's settings there, or export it again."
            )
        header = self.header
        return Snapshot(header.step, weights, header.unknown_threshold, header.scores)

    def _verified(self, name: str) -> Path:
        file = self.path / name
        if not file.is_file() or cache.sha256(file) != self.header.files.get(name):
            fault = "damaged: its checksum is wrong" if file.exists() else "missing"
            raise UserError(f"{file} is {fault}. Copy the bundle again, or export it again.")
        return file


def _local_copy(bucket: AnyPath) -> Path:
    """In the cache, since weights and word vectors are mapped into memory."""

    def download(folder: Path) -> None:
        sums = listed_files(bucket)
        for name in HEADER, *sums:
            (folder / name).parent.mkdir(exist_ok=True)
            copy(bucket / name, folder / name)
            if name not in (HEADER, CONFIG, CARD) and cache.sha256(folder / name) != sums[name]:
                raise UserError(f"{bucket / name} has the wrong checksum. Export it again.")

    texts = [read_text(bucket / name, limits.HEADER) for name in (HEADER, CONFIG)]
    return cache.cached("bundles", texts, download)
