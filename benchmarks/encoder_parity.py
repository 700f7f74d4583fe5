"""How far the encoders' hidden states lie from those of Hugging Face's PyTorch code, in float32.

    python benchmarks/encoder_parity.py --data DATA --torch-python PYTHON_WITH_TRANSFORMERS

Each side tokenises the first question and the passage's start of DATA's first conversations.
PyTorch's own rounding error, against its float64 result, is printed for scale.
"""

import argparse
import json
import sys
import textwrap
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from workloads import output_of

from grmr_jax.data import sources
from grmr_jax.data.conversations import Dataset
from grmr_jax.layers.blueprint import Blueprint
from grmr_jax.readers.bert.config import BertConfig
from grmr_jax.readers.bert.recipe import BertRecipe

ENCODERS = (
    "google-bert/bert-base-uncased",
    "FacebookAI/roberta-base",
    "distilbert/distilbert-base-cased-distilled-squad",
    "sentence-transformers/all-MiniLM-L6-v2",
    "google/bert_uncased_L-2_H-128_A-2",
)
CONVERSATIONS, CHARACTERS, TOLERANCE = 4, 1000, 1e-4
PYTORCH = """
import json, sys, torch, transformers
name, pairs = sys.argv[1], json.loads(sys.argv[2])
tokenizer = transformers.AutoTokenizer.from_pretrained(name)
model = transformers.AutoModel.from_pretrained(name).eval().requires_grad_(False)
inputs = [tokenizer(*pair, return_tensors="pt") for pair in pairs]
states = lambda model: torch.cat([model(**each).last_hidden_state[0] for each in inputs]).tolist()
print([states(model), states(model.double())])
"""


def hidden_states(name: str, dataset: Dataset) -> np.ndarray:
    recipe = BertRecipe.from_encoder(BertConfig(encoder=name, history=("none",)))
    features = recipe.open(recipe.prepare(dataset))
    options = {"dialog_acts": False, "dtype": jnp.float32, "platform": "cpu"}
    blueprint = Blueprint(lambda rngs: recipe.build(features.spec, rngs=rngs, **options))
    weights = jax.device_put(blueprint.init(0, recipe.pretrained(blueprint.shapes)))
    encoder, states = blueprint.bind(weights).encoder, []
    for transcript in recipe.transcripts([features]):
        [window] = transcript.windows(transcript.conversation.turns[0])
        ids, segments, mask, *_ = window.inputs(window.shape._replace(tokens=384))
        states.append(np.asarray(encoder(encoder.embed(ids), segments, mask))[mask])
    return np.concatenate(states)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("encoders", nargs="*", default=ENCODERS)
    parser.add_argument("--data", default="quac:dev")
    parser.add_argument("--torch-python", default=sys.executable)
    args = parser.parse_args()
    whole = sources.load(args.data)
    short = tuple(
        replace(each, passage=textwrap.shorten(each.passage, CHARACTERS, placeholder=""))
        for each in whole.conversations[:CONVERSATIONS]
    )
    pairs = json.dumps([(f" {each.turns[0].question.strip()}", each.passage) for each in short])
    gaps = []
    for name in args.encoders:
        single, double = np.array(
            json.loads(output_of(args.torch_python, "-c", PYTORCH, name, pairs))
        )
        gaps.append(np.abs(hidden_states(name, Dataset(whole.layout, short)) - single).max())
        own = np.abs(single - double).max()
        print(f"{name:<50}{len(single)} tokens: {gaps[-1]:.1e} (PyTorch's own error: {own:.1e})")
    sys.exit(not np.max(gaps) <= TOLERANCE)


if __name__ == "__main__":
    main()
