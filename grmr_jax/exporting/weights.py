"""The forms in which a bundle can hold the weights of a model with adapters."""

from typing import Any, Literal

import numpy as np

from grmr_jax import hub
from grmr_jax.errors import UserError
from grmr_jax.layers.adapters import beside_encoder, merged
from grmr_jax.layers.weight_names import load_pretrained
from grmr_jax.locations import local_folder
from grmr_jax.runs.trained import Trained
from grmr_jax.text import encoders

WeightForm = Literal["whole", "adapters", "merged"]


def stored_weights(
    trained: Trained, form: WeightForm
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The arrays, and the settings that go with them."""
    arrays, model = trained.arrays(), trained.config.with_absolute_paths().model
    if form == "whole":
        return arrays, {}
    if not (model.adapters and model.encoder and trained.manifest.encoder):
        raise UserError(f"--weights {form} is for a model that was trained with model.adapters.")
    if form == "merged":
        return merged(arrays), {"model.adapters": None}

    spec, _, files = encoders.fetch_again(model.encoder, trained.manifest.encoder)
    original = load_pretrained(files, spec.architecture, trained.model.model_def.shapes)
    own = {name: arrays[name] for name in beside_encoder(arrays)}
    if not all(np.array_equal(arrays[name], original[name]) for name in arrays.keys() - own.keys()):
        raise UserError(
            f"This model's encoder differs from {model.encoder}, since it was fine-tuned before it "
            "got its adapters. Export it with --weights whole or --weights merged."
        )
    is_local = local_folder(model.encoder)
    return own, {
        "model.encoder": model.encoder if is_local else hub.pinned(model.encoder, files[0].parent)
    }
