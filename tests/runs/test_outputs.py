"""Where runs and outputs may go, and what they may replace."""

import json
import shutil

import pytest
import toy_reader  # noqa: F401  It registers itself.
from commands import as_options, configured, grmr
from samples import STORED, STORY, coqa_file, own_file, quac_file, saved, saved_lines

import grmr_jax
from grmr_jax.training import checkpoints
from grmr_jax.training.step import Stepper

BUNDLE = STORED / "grmr-bundle-2"
TINY = as_options(
    {
        "data.train": "demo:train[:2]",
        "data.dev": "null",
        "data.test": "null",
        "model.hidden": 2,
        "train.max_steps": 1,
        "train.batch_size": 2,
    }
)


def test_a_runs_path_may_look_like_a_pattern(tmp_path):
    run, tuned = tmp_path / "proj [old]/try[1]*?", tmp_path / "proj [old]/tuned"
    (toy := tmp_path / "toy").write_text("model: {reader: toy}")  # It compiles fastest.
    options = as_options({"data.train": "demo:train[:2]", "train.max_steps": 1})
    grmr("train", toy, *options, "--workdir", run)
    tuning = "train", toy, *options, f"--set=train.init_from={run}", "--workdir", tuned
    grmr(*tuning)
    moved = run.rename(tmp_path / "moved")
    (tuned / "result.json").unlink()
    assert "step 1" in grmr(*tuning).stdout  # From its own checkpoint.
    assert grmr_jax.load(moved).start(STORY).ask("Who?").text


def test_a_folder_that_keeps_no_checkpoint_is_found_before_any_step(tmp_path, monkeypatch):
    monkeypatch.setattr(Stepper, "dry_run", lambda self, state, padding: state)
    monkeypatch.setattr(Stepper, "__call__", lambda *_: pytest.fail("a step"))
    monkeypatch.setattr(checkpoints.ocp, "load_checkpointables", lambda path, empty: {})
    message = grmr("train", *TINY, "--workdir", tmp_path, status=2).stderr
    assert "can't be written to" in message and "No step was taken" in message


@pytest.mark.parametrize("place", ["s3://b/x", "hf://me/x", "https://localhost/x", "gs://b/x[1]"])
def test_other_addresses_are_refused_at_once(tmp_path, monkeypatch, place):
    monkeypatch.chdir(tmp_path)
    for command in (
        ("train", "--workdir", place),
        ("train", "finetune", f"--set=train.init_from={place}"),
        ("sweep", "probe_rules", "--workdir", place),
        ("export", BUNDLE, "--out", place),
        ("predict", BUNDLE, "--data", "demo:dev", "--out", place),
        ("eval", place, "--data", "demo:dev"),
        ("score", "--data", place, "--human"),
        ("compare", place),
    ):
        message = grmr(*command, status=2).stderr
        assert "gs://BUCKET/PATH" in message or "wildcards" in message
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(own_file()[0]),
        json.dumps({"id": 1, "turns": [{"question": "Who?", "answer": "Nora"}]}),
        json.dumps(coqa_file(), indent=0),
        json.dumps({"name": "mine"}, indent=2),
        "My notes",
    ],
)
def test_a_file_of_another_kind_is_not_replaced(tmp_path, content):
    (mine := tmp_path / "mine").write_text(content)
    for command, option in ("eval", "--predictions"), ("predict", "--out"):
        result = grmr(command, BUNDLE, "--data", "demo:dev[:1]", option, mine, status=2)
        assert "no earlier file of predictions" in result.stderr
    with pytest.raises(grmr_jax.UserError, match="no saved dialog"):
        grmr_jax.load(BUNDLE).start(STORY).save(mine)
    assert mine.read_text() == content


def test_predictions_replace_an_empty_file_and_those_of_any_layout(tmp_path):
    squad = {"context": STORY, "id": "a", "question": "Who?"}
    files = coqa_file(), quac_file(), own_file(), squad, coqa_file()
    (out := tmp_path / "out").touch()
    for file in files:
        before = out.read_text()
        grmr("predict", BUNDLE, "--data", saved(tmp_path / "data", file), "--out", out)
        assert out.read_text() != before


def test_nothing_that_a_run_holds_is_replaced(tmp_path):
    run = shutil.copytree(STORED / "run-3", tmp_path / "run")
    (tmp_path / "link").symlink_to(run / "predictions.dev.json")
    before, data = grmr("compare", run).stdout, saved_lines(tmp_path / "data", own_file())
    for command in (
        ("eval", run, "--data", "demo:test[:1]", "--predictions", run / "predictions.dev.json"),
        ("predict", run, "--data", data, "--out", tmp_path / "link"),
        ("predict", run, "--data", data, "--out", run / "predictions.test.json"),
        ("export", run, "--out", run / "checkpoints/7"),
        ("train", "--workdir", run / "checkpoints/7"),
    ):
        assert "belongs to the run" in grmr(*command, status=2).stderr
    grmr("predict", run, "--data", data, "--out", run / "answers.jsonl")
    assert grmr("compare", run).stdout == before


def test_a_sweep_replaces_only_its_own_index(tmp_path):
    saved(tmp_path / "sweep.json", {"mine": 1})
    assert "sweep.json" in grmr("sweep", "probe_rules", "--workdir", tmp_path, status=2).stderr
    assert json.loads((tmp_path / "sweep.json").read_text()) == {"mine": 1}


@pytest.mark.parametrize("name", ["notes #2.jsonl", "007", "1.10", "2027-01-04", "a: b", "*.csv"])
def test_a_name_in_set_is_taken_as_typed(name):
    config = configured("demo", [f"data.train={name}", f"features.vectors={name}"])
    assert config.data.train == (name,) and config.features.vectors == name


def test_a_name_that_starts_as_a_list_does(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "[old] notes").touch()
    config = configured("demo", ["data.train=[old] notes", "data.dev=[007, 'b #2']"])
    assert (config.data.train, config.data.dev) == (("[old] notes",), ("007", "b #2"))


def test_an_option_that_stands_twice_is_refused():
    for command in ("chat", BUNDLE, "--resume=a", "--resume=b"), ("score", *["--data=a"] * 2):
        assert "Give it once" in grmr(*command, status=2).stderr
