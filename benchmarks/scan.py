"""A trained scan reader beside Hugging Face's reader on the same encoder, from text to answers.

    python benchmarks/scan.py MODEL DATA --torch-python PYTHON

DATA is a file of real conversations. PYTHON has torch and transformers.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from racing import race
from workloads import BASELINES, Workload, output_of, planned

from grmr_jax.data import sources
from grmr_jax.data.conversations import Conversation
from grmr_jax.runs.stores import find_model


def as_story(conversation: Conversation) -> dict:
    """As much of CoQA's layout as the baseline reads."""
    turns = conversation.turns
    return {
        "story": conversation.passage,
        "questions": [{"input_text": turn.question} for turn in turns],
        "answers": [{"input_text": turn.answer.text} for turn in turns],
    }


def as_questions(conversation: Conversation) -> dict:
    turns = [{"question": turn.question} for turn in conversation.turns]
    return {"passage": conversation.passage, "turns": turns}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--torch-python", default=sys.executable)
    parser.add_argument("--precisions", nargs="+", default=["bfloat16", "float32"])
    for name, default in {"rounds": 3, "conversations": 8, "steps": 5}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    config = find_model(args.model).read()[0]
    chosen = sources.load(args.data).conversations[: args.conversations]

    with tempfile.TemporaryDirectory() as folder:
        stories, asked, preset = (Path(folder, name) for name in ("stories", "asked", "config"))
        stories.write_text(json.dumps({"data": list(map(as_story, chosen))}))
        asked.write_text(json.dumps(list(map(as_questions, chosen))))
        preset.write_text(config.to_yaml())
        settings = {"data.train": args.data, "data.test": None}
        timed, *_ = planned(str(preset), settings | {"data.dev": args.data}, args.steps)
        work = Workload(
            Path(folder),
            str(preset),
            settings | {"data.test": "null"},
            "turns",
            timed,
            asked,
            ["text", "turns"],
            (),
        )

        def theirs(precision: str) -> dict[str, float]:
            script = BASELINES / "reread_torch.py", stories, f"--dtype={precision}"
            command = args.torch_python, *script, f"--model={config.model.encoder}"
            found = {}
            # It trains so slowly that fewer conversations will do.
            for count, ways in (3, ["train"]), (args.conversations, ["predict", "ask"]):
                found |= json.loads(
                    output_of(*command, f"--conversations={count}", "--ways", *ways)
                )
            names = {"training": "train", "prediction": "predict", "ask": "ask"}
            return {f"{name} /s": found[f"{way}_turns_per_s"] for name, way in names.items()}

        sides = {"PyTorch": theirs, "grmr-jax": lambda precision: work.ours([], precision)}
        race(f"{args.model} on {args.data}", sides, args.precisions, args.rounds)


if __name__ == "__main__":
    main()
