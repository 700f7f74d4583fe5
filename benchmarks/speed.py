"""Both readers' training speed here and in PyTorch, in alternation, on the device that is found.

    GRMR_SHARED=DIR python benchmarks/speed.py --torch-python PYTHON_WITH_TORCH_AND_TRANSFORMERS

DIR/baselines holds the PyTorch sides. This side is timed through `grmr train`.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from statistics import median

from workloads import Workload, bert, common_options, grmr, output_of

Timer = Callable[[str], float]  # From a precision to a rate.

DEVICE = "import jax; print(jax.devices()[0].device_kind)"


def race(sides: Mapping[str, Timer], args: argparse.Namespace, unit: str) -> None:
    """Each side in its faster precision is compared with the first."""
    rates = defaultdict(list)
    for _ in range(args.rounds):
        for precision in args.precisions:
            for side, timer in sides.items():
                rates[side, precision].append(timer(precision))
    print(f"\nTraining, in {unit} a second: the median of the rounds, and their range")
    for (side, precision), each in rates.items():
        print(f"{side:<32}{precision:<10}{median(each):7.2f}  ({min(each):.2f}-{max(each):.2f})")
    best = {side: max(median(rates[side, each]) for each in args.precisions) for side in sides}
    baseline, *others = best
    for side in others:
        print(f"{side} against {baseline}: {best[side] / best[baseline]:.2f}x", flush=True)


def main() -> None:
    parser = common_options(__doc__)
    parser.add_argument("--readers", nargs="+", choices=["grmr", "bert"], default=["grmr", "bert"])
    parser.add_argument("--precisions", nargs="+", default=["bfloat16", "float32"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--also", nargs="+", default=[], metavar="KEY=VALUE", help="More sides.")
    args = parser.parse_args()
    found = output_of(sys.executable, "-c", DEVICE).strip()
    print(f"JAX runs on: {found}")

    def pytorch(work: Workload, precision: str) -> float:
        result = work.baseline(args.torch_python, precision)
        if (result["device"] == "cpu") != (found == "cpu"):
            sys.exit(f"PyTorch runs on {result['device']}. Install both for the same device.")
        return result[f"train_{work.unit}_per_s"]

    def ours(work: Workload, settings: list[str], precision: str) -> float:
        """Without the first step, which finds no memory ready."""
        _, *lines = work.train(precision, settings)
        return median(line[f"{work.unit}_per_second"] for line in lines)

    for reader in args.readers:
        with tempfile.TemporaryDirectory() as scratch:
            work = {"grmr": grmr, "bert": bert}[reader](Path(scratch), args)
            also = ["model.history=impfeat"] * (reader == "bert") + args.also
            sides = {"PyTorch": partial(pytorch, work), "grmr-jax": partial(ours, work, [])}
            sides |= {f"  {setting}": partial(ours, work, [setting]) for setting in also}
            race(sides, args, work.unit)


if __name__ == "__main__":
    main()
