"""All that a user waits for, beside PyTorch or spaCy where they do the same, on the device found.

    python benchmarks/speed.py [PART...] --torch-python PYTHON

PYTHON has torch and transformers. The data is generated, unless --coqa or --quac names files.
This side is timed by the wall clock, through the commands and the Python API.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import psutil
import waits
import workloads
from racing import race
from workloads import Sizes, Workload, output_of

PARTS = "grmr", "sizes", "mixed", "bert", "commands", "prepare"
VARIED = (
    *("batch=1", "batch=2", "batch=32", "tokens=100", "tokens=1000", "tokens=2000"),
    *("turns=1", "turns=50"),
)
DEVICE = "import jax; print(jax.devices()[0].device_kind)"


def fits(sizes: Sizes) -> bool:
    """PyTorch keeps about 32 kB for each token of each turn, and its self-attention."""
    needed = sizes.batch * sizes.turns * sizes.tokens * (32_000 + 8 * sizes.tokens)
    return needed < psutil.virtual_memory().available


def races(part: str, scratch: Path, args: argparse.Namespace) -> Iterator[tuple[str, Workload]]:
    usual = Sizes(args.batch, args.tokens, args.turns)
    if part == "grmr":
        yield f"GRMR, {usual}", workloads.grmr(scratch, usual, args.steps, args.spacy)
    elif part == "mixed":
        work = workloads.mixed_grmr(scratch, args.batch, args.steps, args.spacy, args.coqa)
        yield "GRMR, conversations of mixed lengths", work
    elif part == "bert":
        yield "BERT-base with ImpFeat", workloads.bert(scratch, args.steps, args.quac)
    else:
        for name, _, value in (change.partition("=") for change in args.vary):
            if fits(sizes := usual._replace(**{name: int(value)})):
                yield f"GRMR, {sizes}", workloads.grmr(scratch, sizes, args.steps)
            else:
                print(f"\nGRMR, {sizes}: PyTorch would not fit in memory.")


def main() -> None:
    parser = workloads.common_options(__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"Some of {', '.join(PARTS)}.")
    parser.add_argument("--precisions", nargs="+", default=["bfloat16", "float32"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--vary", nargs="+", default=VARIED, metavar="SIZE=N", help="For sizes.")
    parser.add_argument("--also", nargs="+", default=[], metavar="KEY=VALUE", help="More sides.")
    for name in "--coqa", "--quac":
        parser.add_argument(name, nargs=2, type=Path, default=[], metavar=("TRAIN", "DEV"))
    parser.add_argument("--vectors", default="random:300", help="For commands and prepare.")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"{', '.join(unknown)} is none of {', '.join(PARTS)}")
    found = output_of(sys.executable, "-c", DEVICE).strip()
    print(f"JAX runs on: {found}")

    for part in args.parts or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            if part in ("commands", "prepare"):
                getattr(waits, part)(Path(scratch), args)
                continue
            for title, work in races(part, Path(scratch), args):
                sides = {"PyTorch": partial(work.theirs, args.torch_python, on_cpu=found == "cpu")}
                sides["grmr-jax"] = partial(work.ours, [])
                sides |= {setting: partial(work.ours, [setting]) for setting in args.also}
                race(title, sides, args.precisions, args.rounds)


if __name__ == "__main__":
    main()
