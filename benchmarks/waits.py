"""The waits around the model: starting commands, scoring, and featurising."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import psutil
from racing import spread
from workloads import output_of, shared

GRMR = Path(sys.executable).with_name("grmr")
FEATURES = "--set=features.vectors=en_core_web_lg", "--set=data.dev=null"


def repeated_stories(name: str, count: int, path: Path) -> list[dict]:
    real = json.loads(shared(f"data/coqa/{name}.json").read_text())["data"]
    stories = [story | {"id": str(n)} for n, story in enumerate(islice(cycle(real), count))]
    path.write_text(json.dumps({"data": stories}))
    return stories


def commands(scratch: Path, rounds: int) -> None:
    data, said, passage, run = (scratch / name for name in ("data", "said", "passage", "run"))
    stories = repeated_stories("dev", 500, data)
    answers = [
        {"id": story["id"], "turn_id": answer["turn_id"], "answer": answer["span_text"]}
        for story in stories
        for answer in story["answers"]
    ]
    said.write_text(json.dumps(answers))
    passage.write_text(stories[0]["story"])
    repeated_stories("dev", 1, one := scratch / "one")
    training = f"--set=data.train={one}", "--set=train.max_steps=1", *FEATURES
    output_of(GRMR, "train", "grmr_coqa", "--workdir", run, *training)

    print("\nCommands, in seconds")
    for title, *arguments in (
        ("--help", "--help"),
        (f"score, {len(answers)} turns", "score", "--data", data, "--predictions", said),
        ("chat, to its first answer and exit", "chat", run, "--passage", passage),
    ):
        times = []
        for _ in range(1 + rounds):
            began = time.perf_counter()
            output_of(GRMR, *arguments, stdin="Who is it about?")
            times.append(time.perf_counter() - began)
        print(f"  {title:<36}{spread(times[1:])}", flush=True)


def prepare(scratch: Path, rounds: int) -> None:
    stories = repeated_stories("train", 7200, data := scratch / "data")
    ours, theirs, peaks = [], [], []
    for number in range(rounds):
        # An empty cache, so the vectors are converted too.
        environment = os.environ | {"GRMR_CACHE": str(scratch / f"cache{number}")}
        command = GRMR, "prepare", "grmr_coqa", f"--set=data.train={data}", *FEATURES
        began = time.perf_counter()
        peaks.append(peak_gb(psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL)))
        ours.append(time.perf_counter() - began)
        theirs.append(spacy_seconds(stories))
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


def spacy_seconds(stories: list[dict]) -> float:
    """With no component that the features don't need."""
    import spacy

    pipeline = spacy.load("en_core_web_sm", exclude=["parser", "senter"])
    questions = (each["input_text"] for story in stories for each in story["questions"])
    began = time.perf_counter()
    sum(map(len, pipeline.pipe((story["story"] for story in stories), batch_size=16)))
    sum(map(len, pipeline.pipe(questions, batch_size=256, disable=["ner"])))
    return time.perf_counter() - began
