"""The encoders' weights under their Hugging Face names, and loading them from safetensors."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from grmr_jax.errors import UserError
from grmr_jax.layers.model_def import Weights
from grmr_jax.text.encoders import Architecture


class Names(NamedTuple):
    """From this project's names to theirs. Layers parted by spaces are joined into one."""

    embeddings: Mapping[str, str]
    block_prefix: str
    block: Mapping[str, str]
    unused: tuple[str, ...]  # The heads of other tasks.


SPAN_HEAD = "qa_outputs"
_EMBEDDINGS = {
    "words": "embeddings.word_embeddings",
    "positions": "embeddings.position_embeddings",
    "segments": "embeddings.token_type_embeddings",
    "norm": "embeddings.LayerNorm",
}
_UNUSED = (
    "embeddings.position_ids",
    "embeddings.token_type_ids",
    "pooler.",
    "classifier.",
    f"{SPAN_HEAD}.",
)
_BERT = Names(
    _EMBEDDINGS,
    block_prefix="encoder.layer",
    block={
        "query_key_value": "attention.self.query attention.self.key attention.self.value",
        "attention_output": "attention.output.dense",
        "attention_norm": "attention.output.LayerNorm",
        "expand": "intermediate.dense",
        "contract": "output.dense",
        "output_norm": "output.LayerNorm",
    },
    unused=(*_UNUSED, "cls."),
)
_ROBERTA = _BERT._replace(unused=(*_UNUSED, "lm_head."))
NAMES = {
    "bert": _BERT,
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
    "distilbert": Names(
        _EMBEDDINGS,
        block_prefix="transformer.layer",
        block={
            "query_key_value": "attention.q_lin attention.k_lin attention.v_lin",
            "attention_output": "attention.out_lin",
            "attention_norm": "sa_layer_norm",
            "expand": "ffn.lin1",
            "contract": "ffn.lin2",
            "output_norm": "output_layer_norm",
        },
        unused=(
            *_UNUSED,
            "vocab_transform.",
            "vocab_layer_norm.",
            "vocab_projector.",
            "pre_classifier.",
        ),
    ),
}


def load_pretrained(
    files: Sequence[Path], sizes: Architecture, shapes: Weights
) -> dict[str, np.ndarray]:
    """The weights of `shapes` under `encoder.`, and those under `span.` if the files have them."""
    stored: dict[str, np.ndarray] = {}
    for file in files:
        try:
            stored |= {_modern(name): array for name, array in load_file(file).items()}
        except (SafetensorError, TypeError) as error:
            raise UserError(f"Cannot read {file}: {error}. Download it again.") from error
    file, layers = files[0] if len(files) == 1 else files[0].parent, dict(_layers(sizes))
    if f"{SPAN_HEAD}.weight" in stored:
        layers["span"] = [SPAN_HEAD]

    def take(name: str) -> np.ndarray:
        if name not in stored:
            raise UserError(f"{file} lacks the weight {name}, which its config.json calls for.")
        return stored.pop(name)

    weights = {}
    for name, wanted in shapes.items():
        layer = re.sub(r"\.(kernel|scale|bias)$", "", name)
        if layer not in layers:
            continue
        theirs = [
            f"{each}.{'bias' if name.endswith('.bias') else 'weight'}" for each in layers[layer]
        ]
        parts = [take(each).T if name.endswith(".kernel") else take(each) for each in theirs]
        for their_name, part in zip(theirs, parts, strict=True):
            if part.shape != (*wanted.shape[:-1], wanted.shape[-1] // len(parts)):
                raise UserError(f"{file}: the shape of {their_name} disagrees with config.json.")
        weights[name] = np.concatenate(parts, axis=-1, dtype=np.float32)
    if unexpected := [name for name in stored if not name.startswith(NAMES[sizes.family].unused)]:
        raise UserError(
            f"{file} holds weights that a {sizes.family} encoder of its size has no place for: "
            f"{', '.join(sorted(unexpected)[:5])}. Choose another model.encoder."
        )
    return weights


def _layers(sizes: Architecture) -> Iterator[tuple[str, list[str]]]:
    names = NAMES[sizes.family]
    for ours, theirs in names.embeddings.items():
        yield f"encoder.{ours}", [theirs]
    for number in range(sizes.layers):
        for ours, theirs in names.block.items():
            prefix = f"{names.block_prefix}.{number}."
            yield f"encoder.blocks.{number}.{ours}", [prefix + each for each in theirs.split()]


def _modern(name: str) -> str:
    """Without the prefix that a head adds, and with the names that replaced TensorFlow's."""
    name = re.sub(r"^(bert|roberta|distilbert)\.", "", name)
    return name.replace(".gamma", ".weight").replace(".beta", ".bias")
