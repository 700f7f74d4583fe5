"""Hugging Face's BERT span reader in PyTorch: the speed baseline for the BERT readers.

It models no history, so it is a floor on what a PyTorch ImpFeat would cost.

    python bert_torch.py --model google-bert/bert-base-uncased --batch 4 --dtype bfloat16

prints one JSON line. It needs torch and transformers. Only the model's config is read
(a hub name or a config.json): the weights are random. `--model default` is BERT-base
and reads nothing.
"""

import argparse
import copy
import json
import statistics
import time

import torch
from transformers import BertConfig, BertForQuestionAnswering


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="default")
    for name, default in dict(batch=4, tokens=384, repeats=3).items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32")
    args = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    config = BertConfig() if args.model == "default" else BertConfig.from_pretrained(args.model)
    model = BertForQuestionAnswering(config).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), 3e-5, fused=True)
    autocast = torch.autocast(device, torch.bfloat16, enabled=args.dtype == "bfloat16")
    served = copy.deepcopy(model).to(getattr(torch, args.dtype)).eval()
    ids = torch.randint(config.vocab_size, (args.batch, args.tokens), device=device)
    gold = torch.randint(args.tokens, (args.batch,), device=device)

    def train() -> None:
        optimizer.zero_grad()
        with autocast:
            loss = model.train()(ids, start_positions=gold, end_positions=gold).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()

    def predict() -> None:
        with torch.inference_mode():
            served(ids)

    result = vars(args) | {"device": device}
    for step in (train, predict):
        seconds = []
        for _ in range(args.repeats + 1):
            began = time.perf_counter()
            step()
            if device == "cuda":
                torch.cuda.synchronize()
            seconds.append(time.perf_counter() - began)
        result[f"{step.__name__}_windows_per_s"] = round(
            args.batch / statistics.median(seconds[1:]), 2
        )
    print(json.dumps(result))


if __name__ == "__main__":
    main()
