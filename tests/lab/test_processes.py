import sys

from grmr_jax.lab.processes import train_apart

# It stands in for Python, and ends only once the first two runs have both begun.
SCRIPT = """#!/bin/sh
mkdir "$4/busy-$CUDA_VISIBLE_DEVICES" || exit 9
echo "$CUDA_VISIBLE_DEVICES" > "$4/$5"
for _ in $(seq 300); do [ -e "$4/0" ] && [ -e "$4/1" ] && break; sleep 0.1; done
rmdir "$4/busy-$CUDA_VISIBLE_DEVICES"
[ -e "$4/1" ] && exit "$5"
"""


def test_runs_share_out_the_gpus(tmp_path, monkeypatch):
    (script := tmp_path / "python").write_text(SCRIPT)
    script.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(script))
    runs = {name: [str(tmp_path), name] for name in "0123"}
    assert train_apart(runs, ["4", "7"]) == [0, 1, 2, 3]
    assert {(tmp_path / name).read_text() for name in "01"} == {"4\n", "7\n"}
