"""Whole runs, through the command line."""

import json
import shutil
import signal
import subprocess
import sys

import jax
import numpy as np
import pytest
from commands import ROOT, as_options, grmr, python_without
from filelock import FileLock
from processes import journal, last_state
from samples import ENCODERS, coqa_file, quac_file, saved

from grmr_jax.data import sources
from grmr_jax.metrics.overlap import words
from grmr_jax.training.step import Stepper

TINY = {
    "data.train": "demo:train[:10]",
    "data.dev": "demo:dev[:4]",
    "data.test": "demo:test[:4]",
    "model.hidden": 4,
    "train.batch_size": 4,
    "train.epochs": 3,
    "train.average_decay": 0.9,
    "train.log_every": 1,
    "train.save_every": 4,
}


def settings(changes=()):
    return as_options(TINY | dict(changes))


def train(workdir, changes=(), status=0):
    return grmr("train", "--workdir", workdir, *settings(changes), status=status)


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    train(folder := tmp_path_factory.mktemp("runs") / "my run")
    return folder


def test_a_run_records_itself(run):
    assert "hidden: 4" in (run / "config.yaml").read_text()
    assert json.loads((run / "versions.json").read_text())["jax"] == jax.__version__
    assert json.loads((run / "run.json").read_text())["format"] == 4
    assert next((run / "tensorboard").glob("events.*")).stat().st_size > 1000
    lines = journal(run)
    assert 0 < lines[0]["padding"] < 1 and lines[0]["peak_memory_mib"] > 100
    dev = {line["step"]: line["f1"] for line in lines if line["split"] == "dev"}
    result = json.loads((run / "result.json").read_text())
    assert list(dev) == [3, 6, 9]
    assert result["scores"]["dev"]["f1"] == dev[result["step"]] == max(dev.values())


def test_a_resumed_run_equals_an_unbroken_one_bit_for_bit(run, tmp_path, monkeypatch):
    take_step = Stepper.__call__

    def interrupted(self, state, batch, step):
        if step == 3:  # The fifth step is the last one taken, in the middle of an epoch.
            signal.raise_signal(signal.SIGINT)
        return take_step(self, state, batch, step)

    with monkeypatch.context() as patch:
        patch.setattr(Stepper, "__call__", interrupted)
        assert "Repeat the command" in train(tmp_path, status=130).stderr
    assert (tmp_path / "checkpoints/5").exists() and not (tmp_path / "result.json").exists()
    train(tmp_path)

    def outcome(folder):
        timings = dict.fromkeys(("turns_per_second", "seconds", "host_share", "peak_memory_mib"))
        lines = [line | timings for line in journal(folder)]
        return last_state(folder), lines, (folder / "result.json").read_text()

    jax.tree.map(np.testing.assert_array_equal, outcome(tmp_path), outcome(run))


def test_a_finished_run_is_left_alone_and_reported_again(run):
    before = snapshot(run)
    output = train(run).stdout
    assert snapshot(run) == before
    assert all(text in output for text in ("overall", "follow-up", "(gold: ", "is synthetic"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"train.seed": 1}, "train.seed is 0 there and 1 here"),
        ({"data.train": "demo:train[:11]"}, "data.train holds other conversations"),
        ({"features.vectors": "random:8"}, "word vectors differ"),
        ({"train.sede": 1}, "Did you mean train.seed?"),
        ({"model.memory": "gatd"}, "Choose from gated"),
        ({"data.dev": "absent.json"}, "Cannot read absent.json"),
        ({"features.spacy": "xx_absent_sm"}, "spacy download xx_absent_sm"),
    ],
)
def test_a_mistake_leaves_a_run_untouched(run, changes, message):
    before = snapshot(run)
    result = train(run, changes, status=2)
    assert message in result.stderr and result.stdout == ""
    assert snapshot(run) == before


def test_a_mistake_makes_no_folder_and_takes_nobodys(tmp_path):
    train(tmp_path / "new", {"data.train": "absent.json"}, status=2)
    assert not (tmp_path / "new").exists()
    (tmp_path / "config.yaml").write_text("mine")
    assert "holds no run" in train(tmp_path, status=2).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_folder_in_use_is_refused(tmp_path):
    with FileLock(tmp_path / ".lock"):
        assert "Another process" in train(tmp_path, status=2).stderr


def test_eval_and_score_repeat_the_runs_result(run, tmp_path):
    data, out = ("--data", TINY["data.test"]), tmp_path / "out.json"
    evaluated = json.loads(grmr("eval", run, *data, "--predictions", out, "--json").stdout)
    assert evaluated == json.loads((run / "result.json").read_text())["scores"]["test"]
    scored = json.loads(python_without(["jax"], "score", *data, "--predictions", out, "--json"))
    assert (
        scored | {"unknown_threshold": evaluated["unknown_threshold"], "trained_on": 0} == evaluated
    )
    assert scored["domains"]["synthetic"]["turns"] == scored["turns"] == 24

    grmr("eval", run, *data, "--predictions", out, "--set", "answers.unknown_threshold=-1e9")
    assert {each["answer"] for each in json.loads(out.read_text())} == {"unknown"}


def test_eval_refuses_what_would_be_wrong(run, tmp_path):
    data = saved(tmp_path / "data.json", coqa_file())

    def refusal(folder, *options):
        return grmr("eval", folder, "--data", data, *options, status=2).stderr

    assert "holds no run" in refusal(tmp_path)
    assert "fixed in training" in refusal(run, "--set", "model.memory=none")
    assert "word_width" in refusal(run, "--set", "features.vectors=random:8")
    assert "no earlier file of predictions" in refusal(run, "--predictions", data)
    copy = shutil.copytree(run, tmp_path / "copy")
    for file in copy.glob("checkpoints/*/weights/**/d/*"):
        file.write_bytes(b"")
    assert "No checkpoint in" in refusal(copy)
    saved(copy / "run.json", {"format": 99})
    assert "Upgrade grmr-jax" in refusal(copy)


def test_quac_trains_from_prepared_features_without_spacy_or_tfds(tmp_path):
    data = saved(tmp_path / "quac.json", quac_file())
    changes = {"data.train": data, "data.dev": data, "data.test": "null", "train.max_steps": 2}
    folders = dict(
        line.split(": ") for line in grmr("prepare", "demo", *settings(changes)).stdout.splitlines()
    )
    options = "--workdir", tmp_path / "run", *settings(changes | folders)
    output = python_without(["spacy", "tensorflow_datasets", "resource"], "train", *options)
    assert "HEQ-Q" in output and "followup accuracy" in output
    written = json.loads((tmp_path / "run/predictions.dev.jsonl").read_text())
    assert len(written["qid"]) == 3 and set(written["yesno"]) <= set("ynx")


@pytest.mark.parametrize(("family", "file"), [("roberta", coqa_file), ("distilbert", quac_file)])
def test_bert_learns_a_file_by_heart_and_needs_only_its_run(tmp_path, family, file):
    data, run = saved(tmp_path / "data.json", file()), tmp_path / "run"
    encoder = shutil.copytree(ENCODERS / family, tmp_path / "encoder")
    chosen = {
        **dict.fromkeys(["data.train", "data.dev"], data),
        "model.encoder": encoder,
        "model.history": "[impfeat, markers]",
        "model.window": 64,
        "model.question_tokens": 12,
        "model.stride": 20,
        "model.dropout": 0,
        "model.attention_dropout": 0,
        "train.batch_size": 32,
        "train.shapes": 1,
        "train.learning_rate": 0.01,
        "train.max_steps": 120,
        "train.dialog_act_weight": 1,
    }
    options = as_options(chosen)
    # Each epoch is evaluated and saved, so one epoch goes over the file many times.
    options.append(f"--set=data.train={[data] * 200}")
    output = grmr("train", "impfeat_quac", "--workdir", run, *options).stdout
    assert "in the history were gold" in output
    assert "model.reader is 'bert' there" in train(run, status=2).stderr

    shutil.rmtree(encoder)
    out = tmp_path / "predictions"
    options = "--data", data, "--history", "predicted", "--predictions", out, "--json"
    assert json.loads(grmr("eval", run, *options).stdout)["history"] == "predicted"
    dataset = sources.load(data)
    found = sources.read_predictions(out, dataset)
    for turn in dataset.turns():
        assert words(found[turn.id].text) == words(turn.answer.text)
        assert found[turn.id].yesno == turn.answer.yesno


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--hosts", 2], "need --coordinator"),
        (["--coordinator", "nowhere"], "HOST:PORT"),
    ],
)
def test_hosts_that_cannot_meet_are_refused(options, message):
    assert message in grmr("train", *options, status=2).stderr


def test_score_shows_missing_turns_and_no_escape_codes(tmp_path):
    file = coqa_file()
    file["data"][0]["source"] = "\x1b[2Jmine"
    data = saved(tmp_path / "data.json", file)
    predictions = saved(tmp_path / "p.json", [{"id": "raft", "turn_id": 2, "answer": "no"}])
    output = grmr("score", "--data", data, "--predictions", predictions).stdout
    assert r"\x1b[2Jmine" in output and "5 of 6 turns have no prediction" in output
    assert json.loads(grmr("score", "--data", data, "--human", "--json").stdout)[
        "f1"
    ] == pytest.approx(50)
    grmr("score", "--data", data, status=2)


@pytest.mark.parametrize("script", ["train", "eval"])
def test_the_scripts_are_the_commands(script):
    shown = subprocess.check_output([sys.executable, ROOT / f"{script}.py", "--help"], text=True)
    assert shown.split()[3:] == grmr(script, "--help").stdout.split()[3:]


def test_a_run_is_the_same_in_jaxs_64_bit_mode(run, tmp_path):
    with jax.enable_x64(True):
        train(tmp_path)
        assert "overall" in grmr("eval", run, "--data", TINY["data.dev"]).stdout
    jax.tree.map(np.testing.assert_array_equal, last_state(tmp_path), last_state(run))


def test_a_run_with_an_edited_config_is_not_called_damaged(run, tmp_path):
    config = shutil.copytree(run, tmp_path / "run") / "config.yaml"
    config.write_text(config.read_text().replace("hidden: 4", "hidden: 6"))
    message = grmr("eval", tmp_path / "run", "--data", TINY["data.dev"], status=2).stderr
    assert "Undo any change" in message and "damaged" not in message


def test_features_that_do_not_suit_the_text_are_reported_every_time(tmp_path, caplog):
    turns = [{"question": "哪里", "answer": "北京"}]
    data = saved(tmp_path / "data", {"passage": "她住在北京。", "turns": turns})
    (vectors := tmp_path / "vectors").write_text("raft 1 2")

    def warnings(pipeline):
        caplog.clear()
        changes = {"data.train": data, "features.spacy": pipeline, "features.vectors": vectors}
        grmr("prepare", "demo", *settings(changes | {"data.dev": "null", "data.test": "null"}))
        return caplog.text

    for _ in "built", "cached":
        text = warnings("blank:en")
        assert "only 0.0% of the passages' tokens" in text and "1 gold spans start or end" in text
    assert "gold spans" not in warnings("blank:zh")
