"""A run's folder: what it records, and whose it is."""

import json
import platform
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib.metadata import distributions
from pathlib import PurePath
from typing import Any

from grmr_jax import limits, outputs
from grmr_jax.data.conversations import Layout
from grmr_jax.data.layouts import LAYOUTS
from grmr_jax.data.records import Record, validated
from grmr_jax.errors import UserError
from grmr_jax.files import parse_json, read_json, read_text, write_json, write_text
from grmr_jax.layers.model_def import Weights
from grmr_jax.locations import AnyPath, Name, locate
from grmr_jax.metrics.scoring import plain_scores
from grmr_jax.runs.config import Config, stored_config
from grmr_jax.runs.lock import LOCK, locked
from grmr_jax.runs.manifest import Manifest, Snapshot, Source, format_of, require_agreement
from grmr_jax.training import hosts

FORMAT = 4
# These don't make a run another run. What they name is compared by its content.
_INCIDENTAL = (
    *("data.", "features.", "model.encoder"),
    *("train.accumulate", "train.shard_state", "train.log_", "train.save_", "train.profile_"),
    "train.init_from",
)
_LIBRARIES = {"grmr-jax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy", "spacy"}
# What a run takes from outside its config, and what it means if that differs.
_CONTENT = {
    "content.data.train": "data.train holds other conversations",
    "content.data.dev": "data.dev holds other conversations",
    "content.data.test": "data.test holds other conversations",
    "content.parent": "train.init_from gives other first weights",
    "content.rule": "the code of model.memory has changed",
    "content.features": "the spaCy pipeline, the encoder or the word vectors differ",
}


class _Result(Record):
    step: int
    scores: dict[str, dict[str, Any]]


class RunFolder:
    def __init__(self, path: Name) -> None:
        self.path = locate(path)
        self.checkpoints = self.path / "checkpoints"
        self._manifest = self.path / "run.json"
        self._config = self.path / "config.yaml"
        self._result = self.path / "result.json"

    def read(self) -> tuple[Config, Manifest]:
        if not self.holds_run():
            raise UserError(
                f"{self.path} holds no run and no bundle. Name a folder that `grmr train` or "
                "`grmr export` made."
            )
        version, stored = self._stored()
        if isinstance(stored, dict):
            stored.pop("format", None)
        manifest = validated(Manifest, stored, self._manifest, "the file that `grmr train` wrote")
        config = stored_config(self._config)
        require_agreement(config, manifest, self.path)
        return config, _from_format_1(manifest, config) if version == 1 else manifest

    def check(self, config: Config, manifest: Manifest | None = None) -> None:
        """Refuse a folder that holds anything but this run."""
        if not self.holds_run():
            outputs.require_outside_run(self.path)
            if self.path.exists() and not self._is_free():
                raise UserError(f"{self.path} is in use and holds no run. Choose a new --workdir.")
            return
        recorded, stored = self.read()
        if manifest and config.train.init_from and not manifest.parent:  # It outlived its parent.
            manifest = manifest.model_copy(update={"parent": stored.parent})
        before, now = identity(recorded, stored), identity(config, manifest or stored)
        keys = now if recorded.model.reader == config.model.reader else ["model.reader"]
        differences = [
            _CONTENT.get(key) or f"{key} is {before[key]!r} there and {now[key]!r} here"
            for key in keys
            if before[key] != now[key]
        ]
        if differences:
            raise UserError(
                f"{self.path} holds a different run: {'; '.join(differences)}. "
                "Choose another --workdir. To resume that run, repeat its command, or give its "
                "config.yaml as the config."
            )

    @contextmanager
    def claim(self, config: Config, manifest: Manifest, files: Mapping[str, str]) -> Iterator[None]:
        """Hold the folder for this run, and record the run if it is new."""

        def record() -> None:
            self.path.mkdir(parents=True, exist_ok=True)
            held.enter_context(locked(self.path))
            self.check(config, manifest)
            write_text(self._config, config.with_absolute_paths().to_yaml())
            if not self._manifest.exists():
                write_json(self._manifest, {"format": FORMAT, **manifest.model_dump(mode="json")})
            for name, text in {
                "versions.json": json.dumps(versions(), indent=1) + "\n",
                **files,
            }.items():
                if not (self.path / name).exists():
                    write_text(self.path / name, text)

        with ExitStack() as held:
            hosts.on_first(record)
            yield

    def predictions(self, split: str, layout: Layout) -> AnyPath:
        return self.path / f"predictions.{split}.{LAYOUTS[layout].SUFFIX}"

    def holds_run(self) -> bool:
        return self._manifest.is_file()

    def has_checkpoint(self) -> bool:
        entries = self.checkpoints.iterdir() if self.checkpoints.exists() else ()
        return any(each.name.isdecimal() for each in entries)

    def has_earlier_defaults(self) -> bool:
        """Whether it holds a run whose command must go on meaning what it meant."""
        return self.holds_run() and self._stored()[0] < FORMAT

    def first_f1(self) -> float | None:
        """That on dev before any step, which only fine-tuning measures."""
        file = self.path / "metrics.jsonl"
        first = (
            parse_json(read_text(file).partition("\n")[0] or "{}", file) if file.exists() else {}
        )
        return first.get("f1") if first.get("step") == 0 else None

    def result(self) -> dict[str, Any] | None:
        """The final scores, which only a finished run has."""
        if not self._result.exists():
            return None
        stored = read_json(self._result)
        validated(
            _Result, stored, self._result, "the run's scores. Remove it and repeat the command"
        )
        return stored

    def snapshot(self, shapes: Weights) -> Snapshot:
        """The best checkpoint, or the last if none was evaluated."""
        from grmr_jax.training.checkpoints import Checkpoints  # Orbax is slow to import.

        found = Checkpoints(self.checkpoints).load_best(shapes)
        if found is None:
            raise UserError(f"{self.path} has no checkpoint yet. Train it first.")
        (step, dev), weights = found
        scores, result = {"dev": dev} if dev else {}, self.result()
        if result and result["step"] == step:
            scores |= {split: plain_scores(each) for split, each in result["scores"].items()}
        return Snapshot(
            step, weights, dev.get("unknown_threshold", self.read()[1].untuned_threshold), scores
        )

    def finish(self, result: dict[str, Any]) -> None:
        hosts.on_first(lambda: write_json(self._result, result))

    def _stored(self) -> tuple[int, Any]:
        stored = read_json(self._manifest, limits.HEADER)
        return format_of(stored, FORMAT, self.path), stored

    def _is_free(self) -> bool:
        """Empty, or left by a run that died before it had recorded itself."""
        if not self.path.is_dir():
            return False
        names = {entry.name for entry in self.path.iterdir()}
        drafts = f".{self._config.name}.", f".{self._manifest.name}."
        others = {name for name in names if not name.startswith(drafts)} - {LOCK, self._config.name}
        return not names or (LOCK in names and not others)


def deciding_settings(config: Config) -> dict[str, Any]:
    incidental = *_INCIDENTAL, *(f"model.{key}" for key in config.model.INCIDENTAL)
    return {k: v for k, v in config.flat().items() if not k.startswith(incidental)}


def identity(config: Config, manifest: Manifest) -> dict[str, Any]:
    """All that makes a run the run that it is."""
    content = {f"data.{split}": manifest.data.get(split) for split, _ in config.data}
    content |= manifest.model_dump(include={"features", "rule", "parent"})
    return deciding_settings(config) | {f"content.{name}": value for name, value in content.items()}


def _from_format_1(manifest: Manifest, config: Config) -> Manifest:
    """It had no `sources`. Only QuAC has dialog acts, so that much can be told of a single file."""
    sources = {
        split: [Source(name=PurePath(n).name) for n in names] for split, names in config.data
    }
    if manifest.dialog_acts and len(sources["train"]) == 1:
        sources["train"] = [Source(name=sources["train"][0].name, layout="quac")]
    return manifest.model_copy(update={"sources": sources})


def versions() -> dict[str, str]:
    installed = {each.name.replace("_", "-"): each.version for each in distributions()}
    used = {name: installed[name] for name in sorted(_LIBRARIES & installed.keys())}
    return {"python": platform.python_version(), **used}
