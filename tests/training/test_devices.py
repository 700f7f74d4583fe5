"""The readers through the command line, on several layouts of devices and hosts."""

import json
import shutil
from functools import cache
from itertools import permutations

import pytest
from click.testing import CliRunner
from processes import COORDINATOR, finish, journal, on_hosts, start
from samples import ENCODERS, TINY_SCAN

from grmr_jax.cli.main import main
from grmr_jax.training.step import Stepper

COMMON = {
    "data.train": "demo:train[:30]",
    "data.dev": "demo:dev[:5]",
    "data.test": "null",
    "model.precision": "float32",
    "train.batch_size": 11,
    "train.shapes": 1,
    "train.max_steps": 3,
    "train.log_every": 1,
    "train.save_every": 1,
}
READERS = {
    "grmr": ("demo", {"model.hidden": 4}),
    "bert": (
        "impfeat_quac",
        {
            "model.encoder": ENCODERS / "bert",
            "model.window": 64,
            "model.question_tokens": 12,
            "model.stride": 48,
            "train.learning_rate": 0.003,
        },
    ),
    # At the router's usual rate, Adam would blow up the rounding of gradients that are nearly 0.
    "scan": ("scan_coqa_small", TINY_SCAN | {"train.learning_rate": 3e-4, "model.router_rate": 1}),
}
SHARDED = "--set=train.shard_state=true"


def command(reader, workdir):
    preset, own = READERS[reader]
    options = (f"--set={key}={value}" for key, value in (COMMON | own).items())
    return ["train", preset, "--workdir", str(workdir), *options]


def train(reader, workdir, layout):
    arguments = ["-m", "grmr_jax", *command(reader, workdir)]
    if layout == "2 hosts":
        together = *arguments, SHARDED, "--coordinator", COORDINATOR, "--hosts=2"
        first, second = on_hosts([*together, "--host=0"], [*together, "--host=1"])
        assert second[0] == 0 and "F1" not in second[1] + second[2], second[2]
        (status, output, errors), devices = first, "2 x cpu of 2 hosts"
    else:
        extra = {1: [], 2: ["--set=train.accumulate=2"], 8: [SHARDED]}[layout]
        status, output, errors = finish(start([*arguments, *extra], devices=layout))
        devices = f"{layout} x cpu"
    assert status == 0 and "F1" in output and f"on {devices} in float32" in errors, errors
    return errors


def outcome(folder):
    losses = [line["loss"] for line in journal(folder) if line["split"] == "train"]
    scores = json.loads((folder / "result.json").read_text())["scores"]["dev"]
    assert len(losses) == 3 and scores["turns"] == 30
    return [*losses, scores["f1"]]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    @cache
    def folder(reader, layout):
        train(reader, workdir := tmp_path_factory.mktemp(reader), layout)
        return workdir

    return folder


QUICK = {"grmr": [], "scan": [], "bert": [("2 hosts", 1)]}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize(("before", "after"), list(permutations([1, 2, 8, "2 hosts"], 2)))
def test_a_run_is_the_same_on_any_layout_and_can_move(
    trained, tmp_path, thorough, reader, before, after
):
    if not (thorough or (before, after) in QUICK[reader]):
        pytest.skip("needs --thorough")
    expected = pytest.approx(outcome(trained(reader, 1)), abs=1e-5, rel=0)
    assert outcome(trained(reader, before)) == expected
    moved = shutil.copytree(trained(reader, before), tmp_path / "moved")
    shutil.rmtree(moved / "checkpoints/3")
    (moved / "result.json").unlink()
    assert "Resuming after step 2" in train(reader, moved, after)
    assert outcome(moved) == expected


@pytest.mark.parametrize("reader", READERS)
def test_the_step_lowers_for_tpu_and_cuda(tmp_path, monkeypatch, reader):
    lowered = {}

    def lower(self, state, batch):
        for platform in "tpu", "cuda":
            lowered[platform] = self.trace(state, batch).lower(lowering_platforms=(platform,))
        raise SystemExit

    monkeypatch.setattr(Stepper, "dry_run", lower)
    arguments = [*command(reader, tmp_path), SHARDED, "--set=model.precision=bfloat16"]
    CliRunner().invoke(main, arguments, catch_exceptions=False)
    for platform in "tpu", "cuda":
        text = lowered[platform].as_text()
        assert "all_reduce" in text and "xbf16>" in text
        assert "custom_call" not in text and "optimization_barrier" not in text
