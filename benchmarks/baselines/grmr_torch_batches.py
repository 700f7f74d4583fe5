"""The PyTorch GRMR on batches of mixed lengths, which its own script doesn't make."""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path

import grmr_torch as baseline
import torch

Batch = dict[str, torch.Tensor]
WORDS = 20000
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def random_batch(sizes: list[list[int]]) -> Batch:
    """Each row's tokens, turns and question tokens. The baseline wants the most turns first."""
    tokens, turns, question = torch.tensor(sorted(sizes, key=lambda row: -row[1])).T
    rows, length, count = len(sizes), int(tokens.max()), int(turns.max())
    batch = {
        "words": torch.randint(1, WORDS, (rows, length)) * (torch.arange(length) < tokens[:, None]),
        "questions": torch.randint(1, WORDS, (rows, count, int(question.max()))),
        "match": torch.zeros(rows, count, length, 3),
        "turns": turns,
    }
    batch |= dict.fromkeys(("pos", "ner"), torch.ones(rows, length, dtype=torch.long))
    batch |= dict.fromkeys(("start", "end"), torch.ones(rows, count, dtype=torch.long))
    return {name: tensor.to(DEVICE) for name, tensor in batch.items()}


def rate(step: Callable[[Batch], float], batches: list[Batch], warm_up: list[Batch]) -> float:
    """Turns a second. A step gives a number, for which a GPU must have finished."""
    sum(map(step, warm_up))
    began = time.perf_counter()
    sum(map(step, batches))
    return sum(int(each["turns"].sum()) for each in batches) / (time.perf_counter() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=Path, help="JSON: the batches to train on, and to answer.")
    parser.add_argument("--dtype", required=True)
    args = parser.parse_args()
    taught, asked = ([*map(random_batch, part)] for part in json.loads(args.sizes.read_text()))
    model = baseline.Grmr(0.3 * torch.randn(WORDS, baseline.WORD)).to(DEVICE)
    learning = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.Adamax(learning, 0.004)

    def learn(batch: Batch) -> float:
        with torch.autocast(DEVICE, torch.bfloat16, enabled=args.dtype == "bfloat16"):
            loss = baseline.loss(model, batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(learning, 10.0)
        optimizer.step()
        model.zero_grad()
        return loss.item()

    result = {"device": DEVICE, "train_turns_per_s": rate(learn, taught, taught[:1])}
    model.to(getattr(torch, args.dtype)).eval()
    with torch.inference_mode():
        result["predict_turns_per_s"] = rate(lambda x: model(x)[-1][0].sum().item(), asked, asked)
    print(json.dumps(result))


if __name__ == "__main__":
    main()
