"""Finding a pretrained encoder's files, in a folder or on the Hugging Face Hub, and its sizes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Self

from pydantic import AliasChoices, ConfigDict, Field, model_validator

from grmr_jax import cache, hub
from grmr_jax.data.records import Record, validated
from grmr_jax.errors import UserError
from grmr_jax.files import read_json
from grmr_jax.locations import on_disk
from grmr_jax.settings import Count, Settings, Size
from grmr_jax.text import tokenizer_files
from grmr_jax.text.pieces import PieceTokenizer

WEIGHTS, INDEX = "model.safetensors", "model.safetensors.index.json"
SMALL_FILES = ["config.json", INDEX, *tokenizer_files.FILES]

Family = Literal["bert", "roberta", "xlm-roberta", "distilbert"]


class Architecture(Settings):
    """Read from a config.json, where BERT and DistilBERT have different names for a size."""

    model_config = ConfigDict(extra="ignore", validate_by_name=True)

    family: Family = Field(validation_alias="model_type")
    vocabulary: Count = Field(validation_alias="vocab_size")
    positions: Size = Field(validation_alias="max_position_embeddings")
    segments: int = Field(default=0, ge=0, le=256, validation_alias="type_vocab_size")
    width: Size = Field(validation_alias=AliasChoices("hidden_size", "dim"))
    inner_width: Size = Field(validation_alias=AliasChoices("intermediate_size", "hidden_dim"))
    layers: int = Field(gt=0, le=96, validation_alias=AliasChoices("num_hidden_layers", "n_layers"))
    heads: Size = Field(validation_alias=AliasChoices("num_attention_heads", "n_heads"))
    epsilon: float = Field(default=1e-12, validation_alias="layer_norm_eps")
    pad_token_id: int = Field(default=1, ge=0, le=2**16)
    # Other values would load without a fault, and compute something else.
    activation: Literal["gelu"] = Field(default="gelu", validation_alias="hidden_act")
    position_embedding_type: Literal["absolute"] = "absolute"
    is_decoder: Literal[False] = False

    @model_validator(mode="after")
    def check(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"{self.heads} heads don't divide the width, {self.width}")
        return self

    @property
    def first_position(self) -> int:
        return self.pad_token_id + 1 if self.family.endswith("roberta") else 0

    @property
    def max_tokens(self) -> int:
        return self.positions - self.first_position


class EncoderSpec(Settings):
    """What a run takes from its pretrained encoder."""

    architecture: Architecture
    tokenizer: str  # Fingerprints.
    weights: str


class Encoder(NamedTuple):
    spec: EncoderSpec
    tokenizer: PieceTokenizer
    weights: Sequence[Path] = ()  # Its safetensors files. A trained model has its own weights.


class _Index(Record):
    weight_map: dict[str, str] = Field(min_length=1)


def fetch(name: str) -> Encoder:
    folder = locate(name, weights=True)
    sizes, tokenizer = read_architecture(folder), read_tokenizer(folder)
    if tokenizer.vocabulary > sizes.vocabulary:
        raise UserError(
            f"The tokenizer of {name} has {tokenizer.vocabulary} pieces, and its model "
            f"only {sizes.vocabulary}. Save the two together."
        )
    files = _weight_files(folder)
    weights = cache.digest({"." if len(files) == 1 else f.name: cache.sha256(f) for f in files})
    spec = EncoderSpec(architecture=sizes, tokenizer=tokenizer.fingerprint(), weights=weights)
    return Encoder(spec, tokenizer, files)


def fetch_again(name: str, spec: EncoderSpec) -> Encoder:
    """The encoder that a model was trained on, for one that holds only its own weights."""
    encoder = fetch(name)
    if dict(encoder.spec) != dict(spec):
        raise UserError(
            f"model.encoder: {name} is not the encoder that this model was trained on, since "
            "their checksums differ. Name the original with --set model.encoder=..."
        )
    return encoder


def locate(name: str, *, weights: bool) -> Path:
    """The encoder's folder. One from the Hub gets its weights only when they are asked for."""
    folder, needed = on_disk(name), ["config.json"]
    if is_remote := not folder.is_dir():
        folder = _download(name, [*SMALL_FILES, WEIGHTS] if weights else SMALL_FILES)
    if weights:
        needed += [file.name for file in _weight_files(folder)]
    if is_remote and not all((folder / each).is_file() for each in needed):
        folder = _download(name, needed)
    for each in needed:
        if not (folder / each).is_file():
            raise UserError(
                f"model.encoder: {name} has no {each}. Name a model that has, or a folder "
                "that the transformers library's save_pretrained wrote."
            )
    if is_remote:
        for each in dict.fromkeys([*needed, *SMALL_FILES]):
            hub.verify(folder / each, name)
    return folder


def read_architecture(folder: Path) -> Architecture:
    file, expected = folder / "config.json", "a BERT, RoBERTa, XLM-R or DistilBERT encoder"
    return validated(Architecture, read_json(file), file, expected)


def read_tokenizer(folder: Path) -> PieceTokenizer:
    return PieceTokenizer(tokenizer_files.load(folder, read_architecture(folder).family), folder)


def _weight_files(folder: Path) -> list[Path]:
    if (folder / WEIGHTS).is_file() or not (file := folder / INDEX).is_file():
        return [folder / WEIGHTS]
    index = validated(_Index, read_json(file), file, "the list of a model's shards")
    return [folder / name for name in sorted({Path(n).name for n in index.weight_map.values()})]


def _download(name: str, files: list[str]) -> Path:
    try:
        return hub.download(name, files, needed=[each for each in files if each not in SMALL_FILES])
    except hub.Unavailable as error:
        raise UserError(
            f"model.encoder: {name!r} is no folder, and the Hugging Face Hub did not supply it "
            f"({error}). Check the name and the network. Or fetch it elsewhere with "
            f"`{hub.command(name)}`, and give that folder with --set model.encoder=FOLDER"
        ) from error
