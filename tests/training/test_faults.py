"""What can go wrong in a long run, on a model that compiles at once."""

import shutil
import signal

import jax
import numpy as np
import pytest
from processes import COORDINATOR, finish, journal, last_state, on_hosts, start
from toy import rows_for, run, steps_kept

from grmr_jax.errors import Interrupted, UserError
from grmr_jax.training import footprint, interrupts
from grmr_jax.training.step import Stepper


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    run(folder := tmp_path_factory.mktemp("unbroken"), max_steps=6)
    return folder


def assert_same_end(folder, other):
    jax.tree.map(np.testing.assert_array_equal, last_state(folder), last_state(other))


def spoiled(*requests):
    return lambda request, rows: rows_for(request, rows) * (np.nan if request in requests else 1)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_the_step_and_stops(tmp_path, monkeypatch, unbroken, number):
    take_step, handler = Stepper.__call__, signal.getsignal(number)

    def signalled(self, state, batch, step):
        if step == 1:
            signal.raise_signal(number)
        return take_step(self, state, batch, step)

    with monkeypatch.context() as patch, pytest.raises(Interrupted) as stop:
        patch.setattr(Stepper, "__call__", signalled)
        run(tmp_path, max_steps=6)
    assert stop.value.signal == number and signal.getsignal(number) == handler
    assert steps_kept(tmp_path) == ([2, 3], 3)
    run(tmp_path, max_steps=6)
    assert_same_end(tmp_path, unbroken)


def test_a_second_ctrl_c_does_not_wait():
    with pytest.raises(KeyboardInterrupt), interrupts.deferred():
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)


def test_an_evaluation_that_was_cut_short_is_made_on_resuming(tmp_path):
    def evaluate(step, weights):
        signal.raise_signal(signal.SIGTERM)
        interrupts.check()

    with pytest.raises(Interrupted):
        run(tmp_path, evaluate=evaluate, epochs=3)
    assert steps_kept(tmp_path) == ([2], 2)
    run(tmp_path, [30.0, 20.0, 10.0], epochs=3)
    assert steps_kept(tmp_path) == ([2, 4, 6], 2)


def test_a_signal_to_one_host_stops_all_at_the_same_step(tmp_path):
    code = f"""
import os, signal, sys, toy
from grmr_jax.errors import Interrupted
from grmr_jax.training import hosts

hosts.join("{COORDINATOR}", 2, host := int(sys.argv[1]))

def make_batch(request, rows):
    assert rows.start % 4 == 2 * host and len(rows) == 2
    if (host, request) == (1, 9):
        os.kill(os.getpid(), signal.SIGTERM)
    return toy.rows_for(request, rows)

try:
    toy.run(sys.argv[2], make_batch=make_batch, epochs=1000, shard_state=True)
except Interrupted as stop:
    print("signal", stop.signal)
"""
    for status, output, errors in on_hosts(*(["-c", code, host, tmp_path] for host in range(2))):
        assert status == 0 and output.endswith("signal 15\n"), errors
    steps = [line["step"] for line in journal(tmp_path)]
    assert steps == list(range(1, steps_kept(tmp_path)[1] + 1)) and len(steps) < 14


@pytest.mark.thorough
def test_two_hosts_pass_over_a_damaged_checkpoint(tmp_path, unbroken):
    join = f"from grmr_jax.training import hosts; hosts.join({COORDINATOR!r}, 2, int(sys.argv[1]))"
    code = f"import sys, toy; {join}; toy.run(sys.argv[2], max_steps=6)"
    folder = shutil.copytree(unbroken, tmp_path / "run")
    flip_a_bit(folder / "checkpoints/6")
    for status, _, errors in on_hosts(*(["-c", code, host, folder] for host in range(2))):
        assert status == 0 and "checkpoints/6 is damaged" in errors, errors
    assert_same_end(folder, unbroken)


def flip_a_bit(checkpoint):
    file = max(checkpoint.glob("training/**/d/*"), key=lambda each: each.stat().st_size)
    content = bytearray(file.read_bytes())
    content[len(content) // 4] ^= 1
    file.write_bytes(content)


def empty_every_file(checkpoint):
    for file in checkpoint.rglob("*"):
        if file.is_file():
            file.write_bytes(b"")


def lose_the_weights(checkpoint):
    shutil.rmtree(checkpoint / "weights")


def take_other_weights(checkpoint):
    """Damage that leaves every file readable."""
    lose_the_weights(checkpoint)
    shutil.copytree(checkpoint.parent / "4/weights", checkpoint / "weights")


@pytest.mark.parametrize(
    "damage", [flip_a_bit, empty_every_file, lose_the_weights, take_other_weights]
)
def test_a_damaged_checkpoint_gives_way_to_the_one_before(tmp_path, caplog, unbroken, damage):
    folder = shutil.copytree(unbroken, tmp_path / "run")
    damage(folder / "checkpoints/6")
    with caplog.at_level("INFO", "grmr_jax"):
        run(folder, max_steps=6)
    assert "checkpoints/6 is damaged" in caplog.text and "Resuming after step 4" in caplog.text
    assert_same_end(folder, unbroken)
    assert len(list(folder.glob("checkpoints/damaged-6-*"))) == 1


def test_faults_of_the_log_cost_no_step(tmp_path, caplog, unbroken):
    run(tmp_path, max_steps=4)
    shutil.rmtree(tmp_path / "tensorboard")
    (tmp_path / "tensorboard").write_text("in the way")
    with (tmp_path / "metrics.jsonl").open("ab") as file:
        file.write(b'\xff{"ste')
    run(tmp_path, max_steps=6)
    assert "damaged line" in caplog.text and "with the next ones" in caplog.text
    assert [line["step"] for line in journal(tmp_path)] == [1, 2, 3, 4, 5, 6]
    assert_same_end(tmp_path, unbroken)


def test_with_no_whole_checkpoint_nothing_is_removed(tmp_path, unbroken):
    folder = shutil.copytree(unbroken, tmp_path / "run")
    empty_every_file(folder / "checkpoints")
    with pytest.raises(UserError, match="No checkpoint in"):
        run(folder, max_steps=6)
    assert {path.name for path in (folder / "checkpoints").iterdir()} == {"4", "6"}


def test_a_full_disk_leaves_the_earlier_checkpoints_whole(tmp_path, unbroken):
    run(tmp_path, max_steps=4)
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))"
    code = f"import toy; {limit}; toy.run({str(tmp_path)!r}, max_steps=6)"
    status, _, errors = finish(start(["-c", code], devices=2))
    assert status == 1 and "UserError: Cannot save step 6" in errors
    run(tmp_path, max_steps=4)  # Clears what is left of the failed save.
    assert steps_kept(tmp_path) == ([2, 4], 4)
    run(tmp_path, max_steps=6)
    assert_same_end(tmp_path, unbroken)


def test_a_gradient_that_is_not_finite_is_skipped(tmp_path, caplog):
    run(tmp_path, make_batch=spoiled(1, 2, 3, 4, 6), max_steps=8)
    lines = journal(tmp_path)
    assert [line["step"] for line in lines if line["skipped_steps"]] == [2, 3, 4, 5, 7]
    assert "Step 2 is skipped" in caplog.text and np.isfinite(lines[-1]["loss"])


@pytest.mark.parametrize("log_every", [1, 100])
def test_several_in_a_row_stop_the_run_with_the_last_good_state(tmp_path, unbroken, log_every):
    with pytest.raises(UserError, match="5 steps in a row"):
        run(tmp_path, make_batch=spoiled(*range(6, 60)), log_every=log_every)
    assert steps_kept(tmp_path)[1] in (11, 12)
    assert_same_end(tmp_path, unbroken)


def test_a_step_that_cannot_fit_is_refused_before_any_is_taken(tmp_path, monkeypatch):
    made = []

    def make_batch(request, rows):
        made.append(request)
        return rows_for(request, rows)

    monkeypatch.setattr(footprint, "main_memory", lambda: 10_000)
    with pytest.raises(UserError, match=r"Raise train\.accumulate"):
        run(tmp_path, make_batch=make_batch)
    assert made == [3] and not any(tmp_path.iterdir())


def test_a_device_that_runs_out_of_memory_gets_the_same_advice():
    with pytest.raises(UserError, match=r"Raise train\.accumulate"), footprint.explained():
        jax.jit(lambda x: jax.numpy.full(2**48, x))(1.0).block_until_ready()
