"""For a short lease of an accelerator: `grmr check` for each reader, then PyTorch on the same.

    python benchmarks/lease.py [--out DIR] [--torch-python PYTHON]

It needs no network, data, spaCy or transformers, and runs from a checkout that isn't installed.
Each result is printed and written as it arrives, and the script ends within --minutes.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
BASELINES = ROOT / "benchmarks/baselines"
CHECKS = {
    "grmr": ["grmr_coqa"],
    "bert": ["impfeat_quac"],
    "scan": ["scan_coqa"],
    "grmr-kernel": ["grmr_coqa", "--set=model.unroll=kernel"],
}
REREAD_TOKENS = 384  # What a question, its history and a whole story of CoQA are padded to.


def baseline(record: dict) -> list[str]:
    """GRMR and BERT at the shape that was timed. For the scan reader, it reads the whole story."""
    step, reader = record["step"], record["settings"]["model.reader"]
    sizes = {"batch": step["rows"], "tokens": step["tokens"]}
    if reader == "grmr":
        sizes["turns"] = step["turns"]
    elif reader == "scan":
        sizes = {"batch": step["units"], "tokens": REREAD_TOKENS}
    script = BASELINES / ("grmr_torch.py" if reader == "grmr" else "encoder_torch.py")
    return [str(script), *(f"--{name}={size}" for name, size in sizes.items())]


def ways(record: dict) -> list[list[str]]:
    """The options with which PyTorch may be fastest. cuDNN's LSTM can be faster in float32."""
    if record["precision"] == "float32":
        return [["--dtype=float32"]]
    is_grmr = record["settings"]["model.reader"] == "grmr"
    usual = ["--dtype=bfloat16"]
    return [usual, ["--dtype=float32"] if is_grmr else [*usual, "--compile"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--checks", nargs="+", default=list(CHECKS)[:3], choices=CHECKS)
    parser.add_argument("--out", type=Path, default=Path("runs/lease"))
    parser.add_argument("--torch-python", default=sys.executable)
    parser.add_argument("--minutes", type=float, default=9.5)
    args = parser.parse_args()
    deadline, failures = time.monotonic() + 60 * args.minutes, []
    (out := args.out.absolute()).mkdir(parents=True, exist_ok=True)

    def result_of(name: str, *command: str) -> dict | None:
        try:
            left = max(deadline - time.monotonic(), 0.1)
            done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, timeout=left)
        except subprocess.TimeoutExpired:
            done = subprocess.CompletedProcess(command, 1, b"")
        if done.returncode:
            failures.append(name)
        (out / f"{name}.json").write_bytes(done.stdout)
        return json.loads(done.stdout) if done.stdout else None

    check, records = (sys.executable, "-m", "grmr_jax", "check", "--json", f"--workdir={out}"), {}
    for name in args.checks:
        if record := result_of(name, *check, *CHECKS[name]):
            records[name], hours = record, record["forecast"]["hours"]
            verdict = "passed" if record["passed"] else "FAILED"
            print(f"{name}: {verdict} on {record['devices']}, {hours:.1f} hours", flush=True)

    races = [(number, *race) for race in records.items() for number in range(len(ways(race[1])))]
    for number, name, record in sorted(races):  # Every reader's first way comes first.
        options = ways(record)[number]
        command = args.torch_python, *baseline(record), *options
        if theirs := result_of(f"{name}-torch-{number}", *command):
            ours, rate = record["step"], theirs["train_turns_per_s"]
            own = ours["units"] / ours["seconds"]
            print(
                f"{name}: {own:.4g} {ours['unit']} a second, and PyTorch {rate:.4g} on "
                f"{theirs['device']} with {' '.join(options)}: {own / rate:.2f}x",
                flush=True,
            )
    sys.exit(f"Failed, or out of time: {', '.join(failures)}" if failures else 0)


if __name__ == "__main__":
    main()
