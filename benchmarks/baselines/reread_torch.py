"""Hugging Face's span reader in PyTorch, which reads the passage again for every question.

    python reread_torch.py COQA_FILE --conversations 4 --dtype bfloat16

prints one JSON line of turns a second, from text to logits. The last two pairs are written before
the question, and a passage takes one window of up to 512 pieces where it fits, which favours this
side. It needs torch and transformers.
"""

import argparse
import copy
import json
import time
from pathlib import Path

import torch
from transformers import AutoModelForQuestionAnswering, AutoTokenizer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="deepset/tinyroberta-squad2")
    parser.add_argument("--conversations", type=int, default=4)
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--ways", nargs="+", default=["train", "predict", "ask"])
    args = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    tokenizer = AutoTokenizer.from_pretrained(args.model)
    model = AutoModelForQuestionAnswering.from_pretrained(args.model).to(device)
    served = copy.deepcopy(model).to(getattr(torch, args.dtype)).eval()
    optimizer = torch.optim.AdamW(model.parameters(), 5e-5, fused=True)
    stories = json.loads(args.data.read_text(encoding="utf-8"))["data"][: args.conversations]

    def windows(story: dict, turns: range) -> dict[str, torch.Tensor]:
        said = [
            each["input_text"]
            for pair in zip(story["questions"], story["answers"], strict=False)
            for each in pair
        ]
        rows, passage = (
            [],
            tokenizer(story["story"], add_special_tokens=False, verbose=False)["input_ids"],
        )
        for turn in turns:
            asked = tokenizer(" ".join(said[max(2 * turn - 4, 0) : 2 * turn + 1]))["input_ids"][
                -64:
            ]
            room = 511 - len(asked)
            starts = range(0, max(len(passage) - 128, 1), room - 128)
            rows += [asked + passage[at : at + room] + [tokenizer.sep_token_id] for at in starts]
        return tokenizer.pad({"input_ids": rows}, return_tensors="pt").to(device)

    def train(story: dict) -> None:
        batch = windows(story, range(len(story["questions"])))
        gold = torch.zeros(len(batch["input_ids"]), dtype=torch.long, device=device)
        optimizer.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled=args.dtype == "bfloat16"):
            loss = model.train()(**batch, start_positions=gold, end_positions=gold).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        loss.item()

    @torch.inference_mode()
    def predict(story: dict) -> None:
        served(**windows(story, range(len(story["questions"])))).start_logits.argmax().item()

    @torch.inference_mode()
    def ask(story: dict) -> None:
        for turn in range(len(story["questions"])):
            served(**windows(story, range(turn, turn + 1))).start_logits.argmax().item()

    result = {
        "device": device,
        "dtype": args.dtype,
        "turns": sum(len(each["questions"]) for each in stories),
    }
    for way in (way for way in (train, predict, ask) if way.__name__ in args.ways):
        way(stories[0] | {"questions": stories[0]["questions"][:2]})
        began = time.perf_counter()
        for story in stories:
            way(story)
        result[f"{way.__name__}_turns_per_s"] = round(
            result["turns"] / (time.perf_counter() - began), 2
        )
    print(json.dumps(result))


if __name__ == "__main__":
    main()
