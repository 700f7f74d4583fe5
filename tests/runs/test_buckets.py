"""Runs and outputs in a bucket, through the real clients, against a stand-in on loopback."""

import json
import os
import subprocess
import sys
import time

import cloud_storage
import pytest
from commands import as_options
from processes import COORDINATOR, TESTS, bring_up_loopback, finish, isolated, start

from grmr_jax.errors import UserError
from grmr_jax.runs import lock

RUN, BUNDLE = "gs://bucket/run", "gs://bucket/bundle"
SETTINGS = {
    "data.train": "demo:train[:8]",
    "data.dev": "demo:dev[:2]",
    "data.test": "null",
    "model.hidden": 2,
    "train.batch_size": 2,
    "train.epochs": 2,
}
PRELUDE = """
import sys, cloud_storage
cloud_storage.direct_clients()
from grmr_jax.cli.main import main
from grmr_jax.runs import lock
lock.RENEWAL_SECONDS = 0.5
for arguments in {!r}:
    main(arguments, standalone_mode=False)
"""


@pytest.mark.thorough
def test_two_hosts_train_are_killed_resume_and_evaluate(tmp_path):
    command = [*isolated(), sys.executable, __file__]
    helpers = os.environ | {"PYTHONPATH": str(TESTS)}
    result = subprocess.run(command, cwd=tmp_path, env=helpers, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert not any(tmp_path.iterdir())  # Such as a folder named gs:.


def commands(*listed):
    return start(["-c", PRELUDE.format([list(each) for each in listed])])


def on_two_hosts(*arguments):
    together = *arguments, "--coordinator", COORDINATOR, "--hosts=2"
    return [commands((*together, f"--host={host}")) for host in range(2)]


def outputs_of(*processes):
    results = list(map(finish, processes))
    assert all(status == 0 for status, *_ in results), "".join(each[2] for each in results)
    return results[0][1:]


def use_a_bucket():
    objects, training = cloud_storage.OBJECTS, ("train", "--workdir", RUN, *as_options(SETTINGS))
    hosts = on_two_hosts(*training)
    while not any(name.startswith("run/checkpoints/8/") for name in list(objects)):
        assert all(host.poll() is None for host in hosts), outputs_of(*hosts)
        time.sleep(0.002)
    for host in hosts:
        host.kill()
    assert all(finish(host)[0] < 0 for host in hosts) and objects["run/.lock"][0]

    _, errors = outputs_of(*on_two_hosts(*training))
    assert "Resuming after step 4" in errors and "damaged" not in errors, errors
    expected = json.loads(objects["run/result.json"][0])["scores"]["dev"]
    assert objects["run/metrics.jsonl"][0].count(b'"dev"') == 2
    assert sum(name.startswith("run/tensorboard/events.") for name in objects) == 2
    evaluation = "--data", SETTINGS["data.dev"], "--json"
    output, _ = outputs_of(*on_two_hosts("eval", RUN, *evaluation))
    assert json.loads(output.splitlines()[-1]) == expected

    tuning = *training[3:], f"--set=train.init_from={RUN}", "--set=train.max_steps=1"
    answers = "--predictions", "gs://bucket/answers.json"
    others = commands(
        ("train", *tuning, "--workdir=gs://bucket/tuned"),
        ("compare", RUN),
        ("export", RUN, "--out", BUNDLE),
        ("eval", BUNDLE, *evaluation, *answers),
        ("score", *evaluation, *answers),
    )
    assert json.loads(outputs_of(others)[0].splitlines()[-1])["f1"] == expected["f1"]
    assert f"init_from: {RUN}\n".encode() in objects["tuned/config.yaml"][0]


def test_a_live_holder_keeps_others_out_and_a_dead_one_does_not(tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "RENEWAL_SECONDS", 0.2)
    monkeypatch.setattr(lock, "is_url", lambda folder: True)
    (tmp_path / lock.LOCK).write_text("left by a run that was killed")
    with (
        lock.locked(tmp_path),
        pytest.raises(UserError, match="Another process"),
        lock.locked(tmp_path),
    ):
        pass
    assert (tmp_path / lock.LOCK).read_text() == ""


if __name__ == "__main__":
    bring_up_loopback()
    cloud_storage.serve()
    use_a_bucket()
