"""GRMR in plain PyTorch, as the speed baseline.

It runs on the fused nn.LSTM kernels (oneDNN on a CPU, cuDNN on a GPU) and lets them
read the padding, which is the fastest way to call them. Conversations that have ended
leave the batch, so no padded turn is computed.

    python grmr_torch.py --batch 8 --tokens 352 --turns 15 --dtype float32

prints one JSON line: turns a second in training and prediction, the time of one later turn
of one conversation, and training's peak memory above the idle process. It needs torch alone.
"""

import argparse
import copy
import json
import resource
import statistics
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn

HIDDEN, WORD = 128, 300
WIDE = 2 * HIDDEN
MASKED = -1e9
Logits = tuple[Tensor, Tensor, Tensor]


def bilstm(width: int) -> nn.LSTM:
    return nn.LSTM(width, HIDDEN, batch_first=True, bidirectional=True)


def gate() -> nn.Module:
    return nn.Sequential(nn.Linear(2 * WIDE, HIDDEN), nn.Tanh(), nn.Linear(HIDDEN, 1), nn.Sigmoid())


def attend(query: Tensor, key: Tensor, value: Tensor, key_mask: Tensor) -> Tensor:
    scores = (query @ key.mT).masked_fill(~key_mask[:, None], MASKED)
    return scores.softmax(-1) @ value


def pool(scorer: nn.Module, states: Tensor, mask: Tensor) -> Tensor:
    return (scorer(states).masked_fill(~mask[..., None], MASKED).softmax(1) * states).sum(1)


class Grmr(nn.Module):
    def __init__(self, vectors: Tensor, dropout: float = 0.4) -> None:
        super().__init__()
        self.dropout = dropout
        self.word = nn.Embedding.from_pretrained(vectors)
        self.pos, self.ner = nn.Embedding(64, 12), nn.Embedding(32, 8)
        self.passage_rnn, self.question_rnn = bilstm(WORD + 20), bilstm(WORD)
        self.match_rnn, self.fuse_rnn = bilstm(WIDE + 3 + WORD), bilstm(2 * WIDE)
        self.memory_rnn = bilstm(3 * WIDE)
        self.question_pool, self.passage_pool = nn.Linear(WIDE, 1), nn.Linear(WIDE, 1)
        self.passage_gate, self.question_gate = gate(), gate()
        self.question_cell = nn.LSTMCell(WIDE, WIDE)
        self.start, self.end = nn.Linear(WIDE, WIDE), nn.Linear(WIDE, WIDE)
        self.kind = nn.Linear(2 * WIDE, 3)  # yes, no, unknown

    def rnn(self, layer: nn.LSTM, *parts: Tensor) -> Tensor:
        x = torch.cat(parts, -1)
        keep = nn.functional.dropout(torch.ones_like(x[:, :1]), self.dropout, self.training)
        return layer(x * keep)[0]

    def encode(self, batch: dict[str, Tensor]) -> list[Tensor]:
        """The passage's word vectors, mask and states."""
        words = self.word(batch["words"])
        tags = self.pos(batch["pos"]), self.ner(batch["ner"])
        return [words, batch["words"] > 0, self.rnn(self.passage_rnn, words, *tags)]

    def read(self, ids: Tensor) -> list[Tensor]:
        """Word vectors, mask, states and summary of every turn's question at once."""
        words, mask = self.word(ids.flatten(0, 1)), ids.flatten(0, 1) > 0
        states = self.rnn(self.question_rnn, words)
        parts = words, mask, states, pool(self.question_pool, states, mask)
        return [part.unflatten(0, ids.shape[:2]) for part in parts]

    def turn(
        self, state: list[Tensor], passage: list[Tensor], asked: list[Tensor], match: Tensor
    ) -> tuple[list[Tensor], Logits]:
        """One turn. `state` is empty at the first."""
        words, mask, encoded = passage
        q_words, q_mask, question, q_summary = asked
        memory = encoded
        if state:
            g = self.passage_gate(torch.cat([state[1], q_summary], -1))[:, None]
            memory = g * state[0] + (1 - g) * encoded

        aligned = attend(words, q_words, q_words, q_mask)
        matched = self.rnn(self.match_rnn, memory, match.to(memory.dtype), aligned)
        attended = attend(matched, question, question, q_mask)
        fused = self.rnn(self.fuse_rnn, matched, attended)
        full = torch.cat([attended, memory, fused, matched], -1)
        memory = self.rnn(self.memory_rnn, attend(full, full, fused, mask), attended, fused)
        summary = pool(self.passage_pool, memory, mask)

        history, cell = q_summary, torch.zeros_like(q_summary)
        if state:
            g = self.question_gate(torch.cat([summary, q_summary], -1))
            history, cell = self.question_cell(q_summary, (state[2], state[3]))
            history = g * history + (1 - g) * state[2]
        start, end = (
            (memory @ head(history)[..., None])[..., 0].masked_fill(~mask, MASKED)
            for head in (self.start, self.end)
        )
        kind = self.kind(torch.cat([summary, history], -1))
        return [memory, summary, history, cell], (start, end, kind)

    def forward(self, batch: dict[str, Tensor]) -> list[Logits]:
        """Start, end and kind logits for each turn. Rows are sorted by turns, most first."""
        passage, questions = self.encode(batch), self.read(batch["questions"])
        by_turn = zip(*(part.unbind(1) for part in questions), strict=True)
        turns, state, logits = batch["turns"].tolist(), [], []
        for index, asked in enumerate(by_turn):
            live = sum(count > index for count in turns)
            inputs = (
                [x if len(x) == live else x[:live] for x in xs] for xs in (state, passage, asked)
            )
            state, out = self.turn(*inputs, batch["match"][:live, index])
            logits.append(out)
        return logits


def loss(model: Grmr, batch: dict[str, Tensor]) -> Tensor:
    """Yes, no and unknown are three extra positions after the passage's last."""
    total = torch.zeros((), device=batch["words"].device)
    for turn, (start, end, kind) in enumerate(model(batch)):
        for scores, gold in ((start, batch["start"]), (end, batch["end"])):
            joint = torch.cat([scores, kind], -1).float()
            total = total + nn.functional.cross_entropy(
                joint, gold[: len(joint), turn], reduction="sum"
            )
    return total / batch["turns"].sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in dict(batch=8, tokens=352, turns=15, question=12, repeats=3).items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32")
    args = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    b, n, s = args.batch, args.tokens, args.turns
    batch = {
        "words": torch.randint(1, 20000, (b, n)),
        "pos": torch.randint(50, (b, n)),
        "ner": torch.randint(19, (b, n)),
        "questions": torch.randint(1, 20000, (b, s, args.question)),
        "match": (torch.rand(b, s, n, 3) < 0.05).float(),
        "start": torch.randint(n, (b, s)),
        "end": torch.randint(n, (b, s)),
        "turns": torch.full((b,), s),
    }
    batch = {name: value.to(device) for name, value in batch.items()}
    model = Grmr(0.3 * torch.randn(20000, WORD)).to(device)
    optimizer = torch.optim.Adamax([p for p in model.parameters() if p.requires_grad], 0.004)
    autocast = torch.autocast(device, torch.bfloat16, enabled=args.dtype == "bfloat16")

    def train() -> None:
        optimizer.zero_grad()
        with autocast:
            value = loss(model.train(), batch)
        value.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 10.0)
        optimizer.step()

    def seconds(step: Callable[[], object], repeats: int) -> float:
        times = []
        for _ in range(repeats + 1):
            began = time.perf_counter()
            step()
            if device == "cuda":
                torch.cuda.synchronize()
            times.append(time.perf_counter() - began)
        return statistics.median(times[1:])

    def peak_mb() -> float:
        if device == "cuda":
            return torch.cuda.max_memory_allocated() / 2**20
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10

    idle = peak_mb()
    result = vars(args) | {
        "device": device,
        "train_turns_per_s": round(b * s / seconds(train, args.repeats), 1),
    }
    result["train_peak_mb"] = round(peak_mb() - idle)

    served = copy.deepcopy(model).to(getattr(torch, args.dtype)).eval()
    for layer in served.modules():
        if isinstance(layer, nn.LSTM):
            layer.flatten_parameters()
    with torch.inference_mode():
        result["predict_turns_per_s"] = round(
            b * s / seconds(lambda: served(batch), args.repeats), 1
        )
        one = {name: value[:1] for name, value in batch.items()}
        passage = served.encode(one)

        def ask(state: list[Tensor]) -> list[Tensor]:
            asked = [part[:, 0] for part in served.read(one["questions"][:, :1])]
            return served.turn(state, passage, asked, one["match"][:, 0])[0]

        state = ask([])
        result["ask_ms"] = round(1000 * seconds(lambda: ask(state), 30), 1)
    print(json.dumps(result))


if __name__ == "__main__":
    main()
