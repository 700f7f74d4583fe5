"""How far the tokenizers and encoders lie from Hugging Face's transformers library, in float32.

    python benchmarks/encoder_parity.py --data DATA --torch-python PYTHON_WITH_TRANSFORMERS

Word pieces are compared for each form of a tokenizer's files, and with each of its settings
changed. Hidden states are compared on the first question and the passage's start of DATA's first
conversations. PyTorch's own rounding error, against its float64 result, is printed for scale.
"""

import argparse
import json
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np
from flax import nnx
from workloads import output_of

from grmr_jax.data import sources
from grmr_jax.layers.model_def import ModelDef
from grmr_jax.layers.transformer import Execution, Transformer
from grmr_jax.layers.weight_names import load_pretrained
from grmr_jax.text import encoders, tokenizer_files

ENCODERS = (
    "google-bert/bert-base-uncased",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "distilbert/distilbert-base-cased-distilled-squad",
    "sentence-transformers/all-MiniLM-L6-v2",
    "google/bert_uncased_L-2_H-128_A-2",
)
CONVERSATIONS, CHARACTERS, TOLERANCE = 4, 1000, 1e-4
SETTINGS = "do_lower_case", "strip_accents", "tokenize_chinese_chars", "add_prefix_space"
ODD = (
    "Crème BRÛLÉE, cafe\u0301 and İz: 北京に \ufb01ne \U0001f642 नमस्ते\u00a0[SEP] <s>  zorbly.\nEnd"
)
PYTORCH = """
import json, sys, torch, transformers
name, pairs, folders, texts = json.load(sys.stdin)

def pieces(folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, split_special_tokens=True)
    found = tokenizer(texts, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    # This project leaves out the pieces that are nothing but white space.
    rows = zip(texts, found["input_ids"], found["offset_mapping"])
    return [[i for i, (a, b) in zip(ids, at) if text[a:b].strip()] for text, ids, at in rows]

def states():
    if not pairs:
        return None
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModel.from_pretrained(name).eval().requires_grad_(False)
    inputs = [tokenizer(*pair, return_tensors="pt") for pair in pairs]
    run = lambda model: torch.cat([model(**x).last_hidden_state[0] for x in inputs]).tolist()
    return [run(model), run(model.double())]

print(json.dumps([list(map(pieces, folders)), states()]))
"""


def variants(source: Path, scratch: Path) -> Iterator[Path]:
    """Folders with a tokenizer in each form that `source` has, and each with changed settings."""
    files = {name for name in encoders.SMALL_FILES if (source / name).is_file()}
    parts = {name for name in files if name.startswith(("vocab", "merges", "sentencepiece"))}
    forms = {"whole": files - parts} if tokenizer_files.WHOLE in files else {}
    forms |= {"parts": files - {tokenizer_files.WHOLE}} if parts else {}
    file = source / "tokenizer_config.json"
    settings = json.loads(file.read_bytes()) if file.is_file() else {}
    added = {str(encoders.read_tokenizer(source).vocabulary): {"content": "zorbly"}}
    changes = {f"{key}={value}": {key: value} for key in SETTINGS for value in (False, True)}
    changes |= {"usual": {}, "added": {"added_tokens_decoder": added}}
    for form, names in forms.items():
        for title, change in changes.items():
            (folder := scratch / f"{form}, {title}").mkdir()
            for name in names - {file.name}:
                (folder / name).symlink_to(source / name)
            (folder / file.name).write_text(json.dumps(settings | change))
            yield folder


def hidden_states(name: str, pairs: list[tuple[str, str]]) -> np.ndarray:
    spec, tokenizer, files = encoders.fetch(name)
    sizes, frame = spec.architecture, tokenizer.frame
    model = ModelDef(lambda rngs: nnx.Dict(encoder=Transformer(sizes, Execution(), rngs=rngs)))
    encoder = model.bind(jax.device_put(load_pretrained(files, sizes, model.shapes)))["encoder"]
    states = []
    for question, passage in pairs:
        lead = [*frame.before, *tokenizer.phrase(question), *frame.between]
        ids = np.array([*lead, *tokenizer.passages([passage])[0].ids, *frame.after])
        places = np.arange(384)
        embedded = encoder.embed(np.pad(ids, (0, len(places) - len(ids))))
        states.append(encoder(embedded, 1 * (places >= len(lead)), places < len(ids))[: len(ids)])
    return np.concatenate(states)


def agrees(name: str, pairs: list[tuple[str, str]], texts: list[str], python: str) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        folders = list(variants(encoders.locate(name, weights=False), Path(scratch)))
        request = json.dumps([name, pairs, list(map(str, folders)), texts])
        pieces, states = json.loads(output_of(python, "-c", PYTORCH, stdin=request))
        differing = [
            folder.name
            for folder, theirs in zip(folders, pieces, strict=True)
            if [p.ids.tolist() for p in encoders.read_tokenizer(folder).passages(texts)] != theirs
        ]
    print(f"{name}: {len(differing)} of {len(folders)} tokenizers differ", *differing, sep="\n  ")
    if not pairs:
        return not differing
    single, double = np.array(states)
    gap, own = (np.abs(each - single).max() for each in (hidden_states(name, pairs), double))
    print(f"  {len(single)} tokens: {gap:.1e} (PyTorch's own error: {own:.1e})", flush=True)
    return gap <= TOLERANCE and not differing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("encoders", nargs="*", default=ENCODERS)
    parser.add_argument("--data", default="demo:dev")
    parser.add_argument("--torch-python", default=sys.executable)
    parser.add_argument("--pieces-only", action="store_true", help="Fetch no weights.")
    args = parser.parse_args()
    first = sources.load(args.data).conversations[:CONVERSATIONS]
    pairs = [
        (f" {c.turns[0].question.strip()}", textwrap.shorten(c.passage, CHARACTERS, placeholder=""))
        for c in first
        if not args.pieces_only
    ]
    texts = [ODD, *(each.passage for each in first)]
    sys.exit(not all([agrees(name, pairs, texts, args.torch_python) for name in args.encoders]))


if __name__ == "__main__":
    main()
