"""Finding a pretrained encoder's files, in a folder or on the Hugging Face Hub, and its sizes."""

import re
from pathlib import Path
from typing import Literal, NamedTuple, Self

from pydantic import AliasChoices, ConfigDict, Field, model_validator

from grmr_jax import cache
from grmr_jax.data.records import validated
from grmr_jax.errors import UserError
from grmr_jax.files import AnyPath, expanded, read_json
from grmr_jax.settings import Count, Settings, Size
from grmr_jax.text.pieces import PieceTokenizer

WEIGHTS = "model.safetensors"
SMALL_FILES = "config.json", "tokenizer.json", "tokenizer_config.json", "vocab.txt"


class Architecture(Settings):
    """Read from a config.json, where BERT and DistilBERT have different names for a size."""

    model_config = ConfigDict(extra="ignore", validate_by_name=True)

    family: Literal["bert", "roberta", "distilbert"] = Field(validation_alias="model_type")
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
        return self.pad_token_id + 1 if self.family == "roberta" else 0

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
    folder: AnyPath  # It holds the tokenizer: it is the encoder's own, or that of a trained model.


def fetch(name: str) -> Encoder:
    folder = locate(name, weights=True)
    sizes, tokenizer = read_architecture(folder), PieceTokenizer(folder)
    if tokenizer.vocabulary > sizes.vocabulary:
        raise UserError(
            f"The tokenizer of {name} has {tokenizer.vocabulary} pieces, and its model "
            f"only {sizes.vocabulary}. Save the two together."
        )
    _verify_download(folder / WEIGHTS, name)
    weights = cache.fingerprint(folder / WEIGHTS)
    spec = EncoderSpec(architecture=sizes, tokenizer=tokenizer.fingerprint(), weights=weights)
    return Encoder(spec, folder)


def locate(name: str, *, weights: bool) -> Path:
    """The encoder's folder. One from the Hub gets its weights only when they are asked for."""
    folder = expanded(name)
    if not folder.is_dir():
        folder = _download(name, [*SMALL_FILES, WEIGHTS] if weights else [*SMALL_FILES])
    needed = WEIGHTS if weights else "config.json"
    if not (folder / needed).is_file():
        raise UserError(
            f"model.encoder: {name} has no {needed}. Name a model that has, or a folder "
            "that the transformers library's save_pretrained wrote."
        )
    return folder


def read_architecture(folder: Path) -> Architecture:
    file = folder / "config.json"
    return validated(Architecture, read_json(file), file, "a BERT, RoBERTa or DistilBERT encoder")


def _verify_download(file: Path, name: str) -> None:
    """The Hub's cache names a large file by its SHA-256, but its client doesn't compare them."""
    blob = file.resolve()
    is_named = blob.parent.name == "blobs" and re.fullmatch(r"[0-9a-f]{64}", blob.name)
    if is_named and not expanded(name).is_dir() and cache.sha256(blob) != blob.name:
        blob.unlink()
        file.unlink()
        raise UserError(
            f"model.encoder: the download of {name} has the wrong checksum, and was removed. "
            "Repeat the command, or name a folder that holds the model."
        )


def _download(name: str, files: list[str]) -> Path:
    from huggingface_hub import snapshot_download  # Slow to import, and a folder needs none.

    try:
        return Path(snapshot_download(name, allow_patterns=files))
    except Exception as error:  # Its own errors, and those of its HTTP client.
        cause = str(error).strip().partition("\n")[0]
        raise UserError(
            f"model.encoder: {name!r} is no folder, and the Hugging Face Hub did not supply it "
            f"({cause}). Check the name and the network, or name a folder that holds the model."
        ) from error
