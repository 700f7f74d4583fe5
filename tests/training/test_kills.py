"""A real run that is killed again and again."""

import random
import time

import jax
import numpy as np
import pytest
from processes import finish, last_state, start


@pytest.mark.thorough
def test_sigkill_at_random_moments_changes_nothing(tmp_path):
    kills, rng = 20, random.Random(0)
    settings = {
        "data.train": "demo:train[:40]",
        "data.dev": "demo:dev[:4]",
        "data.test": "null",
        "model.hidden": 4,
        "train.batch_size": 4,
        "train.epochs": 2 * kills,
        "train.average_decay": 0.9,
        "train.save_every": 3,
    }

    def train(folder):
        options = (f"--set={key}={value}" for key, value in settings.items())
        return start(["-m", "grmr_jax", "train", "--workdir", folder, *options], devices=2)

    def saves_under_way():
        return set(killed.glob("checkpoints/[0-9]*-tmp*"))

    unbroken, killed, during_saves = tmp_path / "unbroken", tmp_path / "killed", 0
    assert finish(train(unbroken))[0] == 0
    for number in range(kills):
        process, stale = train(killed), saves_under_way()
        if number % 3 == 2:  # While it starts up.
            time.sleep(rng.uniform(0, 8))
        else:
            while not (now := saves_under_way()) or now == stale:
                assert process.poll() is None, finish(process)
                stale &= now
                time.sleep(0.002)
            time.sleep(rng.uniform(0, 0.7) if number % 3 else 0)
        process.kill()
        assert "damaged" not in finish(process)[2]
        during_saves += number % 3 != 2 and bool(saves_under_way())
    status, _, errors = finish(train(killed))
    assert status == 0 and during_saves, errors
    print(f"{during_saves} of {kills} kills came during a save.")
    jax.tree.map(np.testing.assert_array_equal, last_state(killed), last_state(unbroken))
    assert (killed / "result.json").read_text() == (unbroken / "result.json").read_text()
