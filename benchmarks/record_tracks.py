"""Writes the scores that `grmr track` shows beside a user's, from the runs of that command.

    python benchmarks/record_tracks.py runs/tracks [--mark-dev FILE... --mark-test FILE...]

The mark is the reader with its history as text. Its files hold the answers of each seed, as
`grmr eval --history predicted --predictions FILE` writes them. Without them it stays as it is.
"""

import argparse
from collections import defaultdict
from pathlib import Path

from grmr_jax.data.conversations import Dataset, Predictions
from grmr_jax.data.sources import read_predictions
from grmr_jax.lab.compare import Tally
from grmr_jax.lab.recorded import FILE, FLOOR, TRACKS, Entry, Recorded
from grmr_jax.lab.results import open_result

SPLITS = "dev", "test"
MARK = "history as text"


def totals(dataset: Dataset, seeds: list[Predictions]) -> list[list[float]]:
    tally = Tally(dataset)
    return tally.sums(tally.scores(seeds)).round(1).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workdir", type=Path)
    for split in SPLITS:
        parser.add_argument(f"--mark-{split}", nargs="+", type=Path)
    args = parser.parse_args()

    groups = defaultdict(list)
    for file in sorted(args.workdir.glob("*/*/seed-*/result.json")):
        run = {split: open_result(str(file.parent), split) for split in SPLITS}
        rule = run["dev"].settings["model.memory"]
        for track in TRACKS if rule == FLOOR else [file.parents[2].name]:
            groups[track, rule].append(run)
    _, manifest = run["dev"].folder.read()
    datasets = {split: run[split].dataset for split in SPLITS}
    entries = [
        Entry(
            track=track,
            name=rule,
            history=runs[0]["dev"].history,
            totals={s: totals(datasets[s], [run[s].predictions for run in runs]) for s in SPLITS},
        )
        for (track, rule), runs in groups.items()
    ]

    if args.mark_dev and args.mark_test:
        scored = {
            split: totals(data, [read_predictions(f, data) for f in vars(args)[f"mark_{split}"]])
            for split, data in datasets.items()
        }
        entries += (Entry(track=t, name=MARK, history="predicted", totals=scored) for t in TRACKS)
    elif not (args.mark_dev or args.mark_test) and Recorded.read().data == manifest.data:
        entries += (each for each in Recorded.read().entries if each.name == MARK)
    else:
        parser.error("name the mark's answers on this data, with --mark-dev and --mark-test")

    tallies = {split: Tally(dataset) for split, dataset in datasets.items()}
    turns = {split: each.sums(each.counted).tolist() for split, each in tallies.items()}
    recorded = Recorded(data=manifest.data, turns=turns, entries=entries)
    for (track, rule), runs in groups.items():
        for each, own in (run["dev"].folder.read() for run in runs):
            if track != recorded.track_of(each, own.data) and rule != FLOOR:
                raise SystemExit(f"{rule} on {track} had other data or settings than the rest.")
    Path(str(FILE)).write_text(recorded.model_dump_json() + "\n")


if __name__ == "__main__":
    main()
