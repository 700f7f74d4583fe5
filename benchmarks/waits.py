"""The waits around the model: starting commands, scoring, and featurising."""

import json
import os
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import psutil
from generated import WORDS, write_mixed
from racing import spread
from workloads import output_of

from grmr_jax.text import pipelines

GRMR = Path(sys.executable).with_name("grmr")


def features(args: Namespace) -> list[str]:
    chosen = f"features.spacy={args.spacy}", f"features.vectors={args.vectors}", "data.dev=null"
    return [f"--set={each}" for each in chosen]


def repeated_stories(sources: Sequence[Path], count: int, path: Path) -> list[dict]:
    """Those of the first source, or generated ones if there is none."""
    real = json.loads((sources[0] if sources else write_mixed(path, WORDS, 300)).read_text())[
        "data"
    ]
    stories = [story | {"id": str(n)} for n, story in enumerate(islice(cycle(real), count))]
    path.write_text(json.dumps({"data": stories}))
    return stories


def commands(scratch: Path, args: Namespace) -> None:
    data, said, passage, run = (scratch / name for name in ("data", "said", "passage", "run"))
    stories = repeated_stories(args.coqa[1:], 500, data)
    answers = [
        {"id": story["id"], "turn_id": answer["turn_id"], "answer": answer["input_text"]}
        for story in stories
        for answer in story["answers"]
    ]
    said.write_text(json.dumps(answers))
    passage.write_text(stories[0]["story"])
    repeated_stories(args.coqa[1:], 1, one := scratch / "one")
    training = f"--set=data.train={one}", "--set=train.max_steps=1", *features(args)
    output_of(GRMR, "train", "grmr_coqa", "--workdir", run, *training)

    print("\nCommands, in seconds")
    for title, *arguments in (
        ("--help", "--help"),
        (f"score, {len(answers)} turns", "score", "--data", data, "--predictions", said),
        ("chat, to its first answer and exit", "chat", run, "--passage", passage),
    ):
        times = []
        for _ in range(1 + args.rounds):
            began = time.perf_counter()
            output_of(GRMR, *arguments, stdin="Who is it about?")
            times.append(time.perf_counter() - began)
        print(f"  {title:<36}{spread(times[1:])}", flush=True)


def prepare(scratch: Path, args: Namespace) -> None:
    stories = repeated_stories(args.coqa, 7200, data := scratch / "data")
    ours, theirs, peaks = [], [], []
    for number in range(args.rounds):
        # An empty cache, so the vectors are converted too.
        environment = os.environ | {"GRMR_CACHE": str(scratch / f"cache{number}")}
        command = GRMR, "prepare", "grmr_coqa", f"--set=data.train={data}", *features(args)
        began = time.perf_counter()
        peaks.append(peak_gb(psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL)))
        ours.append(time.perf_counter() - began)
        theirs.append(spacy_seconds(stories, args.spacy))
    print(f"\nFeaturising {len(stories)} stories, in seconds")
    print(f"  spaCy alone, in one process         {spread(theirs)}")
    print(f"  grmr prepare                        {spread(ours)}")
    print(f"  {median(ours) / median(theirs):.2f} of spaCy's time, in {max(peaks):.2f} GB")


def peak_gb(process: psutil.Popen) -> float:
    """Of the process and its workers together, until it ends."""
    peak = 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = process, *process.children(recursive=True)
            peak = max(peak, sum(each.memory_info().rss for each in family))
        time.sleep(0.1)
    if process.returncode:
        sys.exit("grmr prepare failed.")
    return peak / 1e9


def spacy_seconds(stories: list[dict], name: str) -> float:
    """With no component that the features don't need."""
    pipeline = pipelines.load(name, "--spacy", exclude=["parser", "senter"])
    questions = (each["input_text"] for story in stories for each in story["questions"])
    began = time.perf_counter()
    sum(map(len, pipeline.pipe((story["story"] for story in stories), batch_size=16)))
    sum(map(len, pipeline.pipe(questions, batch_size=256, disable=["ner"])))
    return time.perf_counter() - began
