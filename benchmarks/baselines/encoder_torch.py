"""A span reader of BERT's sizes in PyTorch alone, for a machine that lacks transformers.

    python encoder_torch.py --layers 12 --batch 12 --tokens 384 --dtype bfloat16

prints one JSON line. Its attention is PyTorch's fused kernel, and its weights are random.
"""

import argparse
import json
import statistics
import time

import torch
from torch import nn

WORDS, WIDTH, HEADS = 30522, 768, 12


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in dict(layers=12, batch=12, tokens=384, repeats=5).items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--compile", action="store_true")
    args = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    blocks = [
        nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, activation="gelu", batch_first=True)
        for _ in range(args.layers)
    ]
    for block in blocks:
        block.dropout = nn.Identity()  # BERT has none inside its feed-forward layer.
    layers = nn.Embedding(WORDS, WIDTH), nn.LayerNorm(WIDTH), *blocks, nn.Linear(WIDTH, 2)
    model = nn.Sequential(*layers).to(device)
    if args.compile:
        model.compile()
    optimizer = torch.optim.AdamW(model.parameters(), 3e-5, fused=True)
    ids = torch.randint(WORDS, (args.batch, args.tokens), device=device)
    gold = torch.randint(args.tokens, (args.batch, 2), device=device)

    seconds = []
    for _ in range(args.repeats + 1):
        began = time.perf_counter()
        optimizer.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled=args.dtype == "bfloat16"):
            loss = nn.functional.cross_entropy(model(ids), gold)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        if device == "cuda":
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - began)
    rate = args.batch / statistics.median(seconds[1:])
    print(json.dumps(vars(args) | {"device": device, "train_turns_per_s": round(rate, 2)}))


if __name__ == "__main__":
    main()
