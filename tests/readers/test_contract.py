"""What holds for every reader, among them one that is defined only in the tests."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import toy_reader  # noqa: F401  It registers itself.
from commands import as_options, grmr, train_tiny
from flax import nnx
from samples import own_file, saved_lines

import grmr_jax
from grmr_jax.readers import registry
from grmr_jax.readers.loss import answer_loss

RECORD = own_file()[0]
PASSAGE, QUESTIONS = RECORD["passage"], [turn["question"] for turn in RECORD["turns"]]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return saved_lines(tmp_path_factory.mktemp("data") / "data.jsonl", [RECORD])


@pytest.fixture(scope="module", params=registry.names())
def run(request, tmp_path_factory, data):
    folder, files = tmp_path_factory.mktemp(request.param), {"data.train": data, "data.dev": data}
    if request.param in registry.SHIPPED:
        return train_tiny(request.param, folder, files)
    (config := folder / "config").write_text(f"model: {{reader: {request.param}}}")
    grmr("train", config, "--workdir", folder / "run", *as_options(files | {"train.max_steps": 1}))
    return folder / "run"


@pytest.fixture(scope="module")
def reader(run):
    return grmr_jax.load(run)


def test_eval_repeats_the_runs_scores(run, data):
    stored = json.loads((run / "result.json").read_text())["scores"]["dev"]
    assert json.loads(grmr("eval", run, "--data", data, "--json").stdout) == stored


def test_chat_predict_and_a_bundle_agree(run, reader, data, tmp_path):
    def gist(answers):
        return [(each["answer"], pytest.approx(each["score"], abs=1e-5)) for each in answers]

    assert "within" in grmr("export", run, "--out", tmp_path / "out", "--format=stablehlo").stdout
    header = json.loads((tmp_path / "out/bundle.json").read_text())
    assert header["manifest"]["reader"] == reader.trained.config.model.reader
    (dialog := reader.start(PASSAGE)).ask(QUESTIONS[0])
    dialog.save(tmp_path / "state")
    options = "--resume", tmp_path / "state", "--json"
    lines = grmr("chat", tmp_path / "out", *options, input="\n".join(QUESTIONS[1:])).stdout
    _, *predicted = json.loads(grmr("predict", run, "--data", data, "--out", "-").stdout)["turns"]
    assert [(a["answer"], a["score"]) for a in map(json.loads, lines.splitlines())] == gist(
        predicted
    )


def test_a_report_is_written(run, tmp_path):
    grmr("report", run, "--out", tmp_path / "report.html")
    assert QUESTIONS[1] in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_its_module_gives_every_weight_a_gradient(reader, tmp_path):
    inputs, targets = reader.batch(saved_lines(tmp_path / "data.jsonl", own_file()[1:]))

    def loss(model):
        logits, traces = model(inputs)
        return answer_loss(logits, targets)[0] + jnp.sum(traces.get("loss", 0))

    gradients = nnx.jit(nnx.grad(loss))(reader.module())
    for path, gradient in jax.tree.leaves_with_path(gradients):
        # These biases move all logits of a softmax alike.
        is_inert = "bias" in str(path) and ("span" in str(path) or "score" in str(path))
        assert np.isfinite(gradient).all() and (np.any(gradient) or is_inert), path
