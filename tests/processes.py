"""Runs in processes of their own, and what they leave. As a script, it starts a run's hosts."""

import fcntl
import json
import os
import shutil
import socket
import struct
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
# Gloo picks an interface for itself, so the hosts get a network with nothing but loopback.
ISOLATED = ["unshare", "--map-root-user", "--net", "--uts"]
COORDINATOR = "127.0.0.1:7777"


def start(arguments, devices=1):
    chosen = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices), "PYTHONPATH": str(TESTS)}
    command, pipe = [sys.executable, *map(str, arguments)], subprocess.PIPE
    return subprocess.Popen(command, env=os.environ | chosen, stdout=pipe, stderr=pipe, text=True)


def finish(process):
    """Its status, output and errors."""
    try:
        output, errors = process.communicate(timeout=400)
    finally:
        process.kill()
    return process.returncode, output, errors


def isolated():
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("this machine gives no network namespace")
    return ISOLATED


def bring_up_loopback():
    set_flags, up = 0x8914, 1  # SIOCSIFFLAGS and IFF_UP.
    fcntl.ioctl(socket.socket(), set_flags, struct.pack("16sH22x", b"lo", up))
    socket.sethostname("localhost")


def on_hosts(*commands):
    listed = json.dumps(commands, default=str)
    return json.loads(subprocess.check_output([*isolated(), sys.executable, __file__, listed]))


def journal(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def last_state(folder):
    """As NumPy arrays, whichever devices wrote it."""
    import jax
    import numpy as np
    from orbax.checkpoint import v1 as ocp

    path = max(folder.glob("checkpoints/[0-9]*"), key=lambda each: int(each.name))
    stored = ocp.checkpointables_metadata(path).metadata
    wanted = {part: stored[part] for part in ("weights", "training")}
    empty = jax.tree.map(lambda leaf: np.empty(leaf.shape, leaf.dtype), wanted)
    return ocp.load_checkpointables(path, empty)


if __name__ == "__main__":
    bring_up_loopback()
    hosts = list(map(start, json.loads(sys.argv[1])))
    try:
        print(json.dumps(list(map(finish, hosts))))
    finally:
        for host in hosts:
            host.kill()
