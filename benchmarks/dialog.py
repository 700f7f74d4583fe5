"""The time of `Dialog.ask` turn by turn, the size of its state, and how often it compiles."""

import argparse
import random
import statistics
import tempfile
import time
from pathlib import Path

import jax

import grmr_jax
from grmr_jax.dialogs.reader import Reader

SENTENCE = "the ferry left harbour at nine and Mira sold bread to her brother in town"
COMPILED = "/jax/core/compile/backend_compile_duration"
rng = random.Random(0)


def text(words: int) -> str:
    return " ".join(rng.choices(SENTENCE.split(), k=words))


def count_compilations(reader: Reader) -> None:
    events: list[str] = []
    jax.monitoring.register_event_duration_secs_listener(lambda name, *_, **__: events.append(name))
    for _ in range(50):
        dialog = reader.start(text(round(2 ** rng.uniform(3, 11))))
        for _ in range(4):
            dialog.ask(text(rng.randint(1, 32)))
    print(
        f"200 questions on 50 passages of 8 to 2,048 words: {events.count(COMPILED)} compilations"
    )


def time_turns(reader: Reader, tokens: int, dialogs: int, state: Path) -> None:
    seconds: dict[int, list[float]] = {2: [], 50: []}
    sizes = {}
    for _ in range(dialogs):
        dialog = reader.start(text(tokens))
        for turn in range(1, 51):
            question, began = text(12), time.perf_counter()
            dialog.ask(question)
            if turn in seconds:
                seconds[turn].append(time.perf_counter() - began)
                dialog.save(state)
                sizes[turn] = state.stat().st_size
    for turn, times in seconds.items():
        low, median, high = (1000 * each for each in statistics.quantiles(times))
        print(
            f"Turn {turn}: {median:.1f} ms ({low:.1f} to {high:.1f}), state {sizes[turn]:,} bytes"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--tokens", type=int, default=352)
    parser.add_argument("--dialogs", type=int, default=15)
    args = parser.parse_args()
    loaded = grmr_jax.load(args.model)
    count_compilations(loaded)
    with tempfile.TemporaryDirectory() as folder:
        time_turns(loaded, args.tokens, args.dialogs, Path(folder, "state"))
