"""The root config: from a preset or a YAML file, with some keys changed."""

import difflib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny, ValidationError, field_validator

from grmr_jax import hub, limits
from grmr_jax.data.sources import is_split
from grmr_jax.errors import UserError
from grmr_jax.files import read_text
from grmr_jax.inference.config import AnswerConfig
from grmr_jax.locations import AnyPath, Name, absolute, is_url, local_folder, locate, on_disk
from grmr_jax.memory.rules import name_of
from grmr_jax.readers import registry
from grmr_jax.readers.config import ModelConfig
from grmr_jax.runs.migrations import BEFORE_THE_KEY
from grmr_jax.runs.plain_yaml import parse_yaml, to_yaml
from grmr_jax.settings import Section, Settings, listed
from grmr_jax.text.config import FeatureConfig
from grmr_jax.training.config import TrainConfig

Sources = Annotated[tuple[str, ...], BeforeValidator(listed)]
# From the keys that the user wrote, to the defaults that a stored model gives the others.
Inherit = Callable[[Mapping[str, Any]], dict[str, Any]]
_RULE_SETTINGS = "model.memory_settings"
READY = "ready"  # The model that ships.


class DataConfig(Section):
    """Each is a DATA, a list of them, or `null`."""

    train: Sources = ()
    """What is trained on. Layouts may be mixed."""
    dev: Sources = ()
    """Scored after each epoch. It chooses the best checkpoint and tunes the unknown threshold."""
    test: Sources = ()
    """Scored once, at the end."""


class Config(Settings):
    data: DataConfig = DataConfig()
    features: FeatureConfig = FeatureConfig()
    model: SerializeAsAny[ModelConfig]
    answers: AnswerConfig = AnswerConfig()
    train: TrainConfig = TrainConfig()

    @field_validator("model", mode="before")
    @classmethod
    def by_reader(cls, section: Any) -> ModelConfig:
        return registry.find(dict(section)["reader"]).CONFIG.model_validate(section)

    @property
    def rule(self) -> str | None:
        """The name of the model's memory rule, if it has one."""
        return self.model.rule[0] if self.model.rule else None

    def flat(self) -> dict[str, Any]:
        return dict(_flatten(self.model_dump(mode="json")))

    def updated(self, changes: Mapping[str, Any], origin: object = "--set") -> "Config":
        """This config with other values for some dotted keys."""
        known, sections = self.flat(), self.model_dump()
        for key, value in plain(changes).items():
            within, _, setting = key.rpartition(".")
            if within == _RULE_SETTINGS and within in known:
                others = sections["model"]["memory_settings"]
                key, value = within, (others if isinstance(others, dict) else {}) | {setting: value}
            if key not in known:
                raise UserError(f"{origin}: unknown key {key!r}. {_suggestion(key, known)}")
            section, name = key.split(".")
            sections[section][name] = value
        try:
            return Config.model_validate(sections)
        except ValidationError as error:
            fault = error.errors()[0]
            key = ".".join(map(str, fault["loc"][:2]))
            given = f" is {changes[key]!r}" if key in changes else ""
            cause = fault["msg"].removeprefix("Value error, ")
            raise UserError(f"{origin}: {key}{given}: {cause}.") from error

    def with_absolute_paths(self) -> "Config":
        """A config that means the same from any working directory."""

        def anchored(name: str) -> str:
            is_file = not (is_url(name) or is_split(name)) and os.path.exists(on_disk(name))  # noqa: PTH110
            return absolute(name) if is_file else name

        data: dict[str, Any] = {
            f"data.{split}": list(map(anchored, names)) for split, names in self.data
        }
        flat = self.flat()
        named = flat.keys() & {"features.spacy", "features.vectors", "model.encoder"}
        if parent := self.train.init_from:  # Also once it is gone.
            data["train.init_from"] = anchored_model(parent)
        data |= {key: anchored(flat[key]) for key in named if flat[key]}
        if pipeline := local_folder(self.features.spacy):  # Only its real path is trusted later.
            data["features.spacy"] = str(pipeline.resolve())
        return self.updated(data)

    def to_yaml(self) -> str:
        return to_yaml(self.model_dump(mode="json"))


def is_named_model(model: Name) -> bool:
    """Whether it stands for the ready model or for one on the Hub. A folder comes first."""
    return (model == READY and not local_folder(READY)) or hub.is_name(model)


def anchored_model(model: str) -> str:
    return model if is_named_model(model) else absolute(model)


def defaults(reader: object = None) -> Config:
    """A reader's own, which follow its paper."""
    reader_type = registry.find(reader or registry.SHIPPED[0])
    model = reader_type.CONFIG.model_validate({})
    return Config(model=model, train=TrainConfig(**reader_type.TRAINING))


def plain(changes: Mapping[str, Any]) -> dict[str, Any]:
    """With names in place of the paths and the rule's class that a Python program may give."""

    def named(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(named, value))
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        return name_of(value) if isinstance(value, type) else value

    return {key: named(value) for key, value in changes.items()}


def presets(kind: str = "") -> dict[str, Path]:
    # The wheel has the presets inside the package; a checkout has them beside it.
    package = Path(str(files("grmr_jax")))
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted((folder / kind).glob("*.yaml"))}


def find_config(name: str, known: Mapping[str, Path]) -> AnyPath:
    if (path := locate(name)).is_file():
        return path
    if name not in known:
        raise UserError(
            f"{name!r} is neither a file nor a preset. The presets are {', '.join(known)}."
        )
    return known[name]


def load_config(
    name: str, changes: Mapping[str, Any] = {}, inherit: Inherit | None = None
) -> Config:
    """Read the YAML file or preset `name`. Keys that it leaves out keep their defaults."""
    written, changes = _read_keys(find_config(name, presets()), name), plain(changes)
    inherited = inherit(written | changes) if inherit else {}
    return _completed(inherited | written, name, changes)


def stored_config(path: AnyPath) -> Config:
    """That of a run or a bundle, which acts as it did whatever the defaults have become."""
    written = _read_keys(path, str(path))
    return _completed(earlier_defaults(written.get("model.reader")) | written, str(path), {})


def earlier_defaults(reader: object) -> dict[str, Any]:
    own = defaults(reader).flat()
    return {key: value for key, value in BEFORE_THE_KEY.items() if key in own}


def _read_keys(path: AnyPath, name: str) -> dict[str, Any]:
    sections = parse_yaml(read_text(path, limits.CONFIG), name) or {}
    if not isinstance(sections, dict):
        raise UserError(f"{name} must hold sections such as 'data:' and 'train:', with their keys.")
    return dict(_flatten(sections))


def _completed(written: dict[str, Any], name: str, changes: Mapping[str, Any]) -> Config:
    config = defaults((written | dict(changes)).get("model.reader"))
    return config.updated(written | {"model.reader": config.model.reader}, name).updated(changes)


def _flatten(sections: Mapping[Any, Any]) -> Iterator[tuple[str, Any]]:
    for section, keys in sections.items():
        if isinstance(keys, dict):
            yield from ((f"{section}.{key}", value) for key, value in keys.items())
        elif keys is not None or section not in Config.model_fields:
            yield str(section), keys


def _suggestion(key: str, known: Iterable[str]) -> str:
    for reader in registry.names():
        if key in defaults(reader).flat():
            return f"It is a setting of model.reader={reader}."
    same_name = [each for each in known if each.split(".")[1] == key.split(".")[-1]]
    nearest = same_name or difflib.get_close_matches(key, list(known), n=1, cutoff=0)
    return f"Did you mean {nearest[0]}?"
