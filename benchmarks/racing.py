"""What the speed benchmarks share: their data, timing `grmr train`, and taking turns."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median

Timer = Callable[[str], float]  # From a precision to a rate.


def parse_arguments(description: str, sizes: Mapping[str, int]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    for name, default in {**sizes, "steps": 4, "rounds": 3}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--precisions", nargs="+", default=["bfloat16", "float32"])
    parser.add_argument("--torch-python", default=sys.executable)
    if "GRMR_SHARED" not in os.environ:
        parser.error("set GRMR_SHARED to the folder that holds baselines/")
    return parser.parse_args()


def write_stories(
    path: Path, words: Sequence[str], stories: int, tokens: int, turns: int, question: int
) -> None:
    """Random text in CoQA's layout. Each of `words` must be one token."""
    rng = random.Random(0)

    def story(number: int) -> dict[str, object]:
        passage, numbers = rng.choices(words, k=tokens), range(1, turns + 1)
        questions = (" ".join(rng.choices(words, k=question)) for _ in numbers)
        return {
            "id": number,
            "story": " ".join(passage),
            "questions": [{"turn_id": n, "input_text": next(questions)} for n in numbers],
            "answers": [{"turn_id": n, "input_text": rng.choice(passage)} for n in numbers],
        }

    path.write_text(json.dumps({"data": list(map(story, range(stories)))}))


def output_of(*command: object) -> str:
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    return result.stdout


def time_training(preset: str, settings: Mapping[str, object], steps: int, unit: str) -> float:
    """The median rate in the run's own log, without the first step, which compiles."""
    fixed = {"data.dev": "null", "train.max_steps": steps + 1, "train.log_every": 1}
    options = [f"--set={key}={value}" for key, value in {**settings, **fixed}.items()]
    with tempfile.TemporaryDirectory() as workdir:
        output_of(sys.executable, "-m", "grmr_jax", "train", preset, "--workdir", workdir, *options)
        lines = Path(workdir, "metrics.jsonl").read_text().splitlines()[1:]
    return median(json.loads(line)[f"{unit}_per_second"] for line in lines)


def time_baseline(script: str, args: argparse.Namespace, options: Mapping[str, object]) -> dict:
    path = Path(os.environ["GRMR_SHARED"], "baselines", script)
    flags = [f"--{name}={value}" for name, value in {**options, "repeats": args.steps}.items()]
    return json.loads(output_of(args.torch_python, path, *flags))


def race(sides: Mapping[str, Timer], args: argparse.Namespace, unit: str) -> None:
    """Each side in its faster precision is compared with the first."""
    rates = defaultdict(list)
    for _ in range(args.rounds):
        for precision in args.precisions:
            for side, timer in sides.items():
                rates[side, precision].append(timer(precision))
    print(f"Training, in {unit} a second: the median of the rounds, and their range")
    for (side, precision), each in rates.items():
        print(f"{side:<20}{precision:<10}{median(each):7.2f}  ({min(each):.2f}-{max(each):.2f})")
    best = {side: max(median(rates[side, each]) for each in args.precisions) for side in sides}
    baseline, *others = best
    for side in others:
        print(f"{side} against {baseline}: {best[side] / best[baseline]:.2f}x")
