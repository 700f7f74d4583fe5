"""GRMR's peak memory in training, here and in PyTorch, above the idle process. Linux only.

    python benchmarks/memory.py --torch-python PYTHON_WITH_TORCH

This side is measured through `grmr train`, by measured.py.
"""

import tempfile
from pathlib import Path

from workloads import Sizes, common_options, grmr


def main() -> None:
    parser = common_options(__doc__)
    parser.add_argument("--precision", default="bfloat16")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--alone", action="store_true", help="Leave PyTorch out.")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = grmr(Path(scratch), Sizes(args.batch, args.tokens, args.turns), args.steps)
        settings = [f"model.precision={args.precision}", *args.set]
        *_, last = work.train(settings, f"{scratch}/run", Path(__file__).parent / "measured.py")
        ours = last["peak_memory_mib"]
        print(f"grmr-jax {ours:.0f} MiB, at {last['turns_per_second']:.1f} turns a second")
        if not args.alone:
            theirs = work.their_output(args.torch_python, args.precision)["train_peak_mb"]
            print(f"PyTorch  {theirs} MiB, so the ratio is {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
